#include <dlfcn.h>
#include <hip/hiprtc.h>

#include <string>
#include <vector>

// VkFFT gives hiprtc no folder of headers, and a device need not have ROCm's. This adds the bundle's.
static hiprtcResult compile_with_bundled_headers(hiprtcProgram program, int count, const char **given) {
    Dl_info self;
    if (!dladdr(reinterpret_cast<void *>(&compile_with_bundled_headers), &self))
        return HIPRTC_ERROR_INTERNAL_ERROR;
    std::string plugin = self.dli_fname;
    std::string include = "-I" + plugin.substr(0, plugin.rfind('/') + 1) + "../../share/include";
    std::vector<const char *> options(given, given + count);
    options.push_back(include.c_str());
    return hiprtcCompileProgram(program, count + 1, options.data());
}
#define hiprtcCompileProgram compile_with_bundled_headers
#include <vkFFT.h>

#include "fft.h"

const char *fft_forward(float *pairs, size_t count) {
    uint64_t bytes = 2 * count * sizeof *pairs;
    hipDevice_t device;
    void *buffer;
    TRY(hipDeviceGet(&device, 0));
    TRY(hipMalloc(&buffer, bytes));
    Deferred free_buffer{[&] { (void)hipFree(buffer); }};
    TRY(hipMemcpy(buffer, pairs, bytes, hipMemcpyHostToDevice));

    VkFFTConfiguration configuration{};
    configuration.FFTdim = 1;
    configuration.size[0] = count;
    configuration.device = &device;
    configuration.buffer = &buffer;
    configuration.bufferSize = &bytes;
    VkFFTApplication fft{};
    TRY(initializeVkFFT(&fft, configuration));
    Deferred delete_fft{[&] { deleteVkFFT(&fft); }};
    VkFFTLaunchParams launch{};
    TRY(VkFFTAppend(&fft, -1, &launch));
    TRY(hipMemcpy(pairs, buffer, bytes, hipMemcpyDeviceToHost));
    return nullptr;
}
