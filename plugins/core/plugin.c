/* The ABI, on top of any backend: it checks the arguments, holds the limits, and keeps small
 * int8 products on the host. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backend.h"
#include "int8.h"

/* Kernels index with 32 bits, whatever a device could allocate. A build may set less. */
#ifndef MAX_BUFFER_BYTES
#define MAX_BUFFER_BYTES (UINT64_C(1) << 30)
#endif

/* An int8 product of up to this many multiplications takes the host tens of microseconds, like
 * starting a kernel and waiting for it. None of its operands is longer than this in bytes. */
#define HOST_PRODUCT_LIMIT 65536

#define MAX_GRID_WIDTH 65535

struct plugsmith_device {
    struct state *state;
    struct properties properties;
};

struct plugsmith_buffer {
    const plugsmith_device *device;
    struct memory *memory;
    uint64_t bytes;
    /* A small buffer keeps what the host last wrote, until a kernel writes to it. */
    bool mirrored;
    int8_t mirror[];
};

const char *const gpu_kernel_names[GPU_KERNEL_COUNT] = {"add_f32", "multiply_f32", "matmul_f32",
                                                        "matmul_i8"};

static const plugsmith_capability capabilities[KERNEL_COUNT] = {
    [ADD_F32] = {PLUGSMITH_OP_ADD, PLUGSMITH_TYPE_F32},
    [MULTIPLY_F32] = {PLUGSMITH_OP_MULTIPLY, PLUGSMITH_TYPE_F32},
    [MATMUL_F32] = {PLUGSMITH_OP_MATMUL, PLUGSMITH_TYPE_F32},
    [MATMUL_I8] = {PLUGSMITH_OP_MATMUL, PLUGSMITH_TYPE_I8},
    [ADD_I8] = {PLUGSMITH_OP_ADD, PLUGSMITH_TYPE_I8},
    [MULTIPLY_I8] = {PLUGSMITH_OP_MULTIPLY, PLUGSMITH_TYPE_I8},
};

plugsmith_status fail(plugsmith_reason *reason, plugsmith_status status, const char *format, ...) {
    if (reason) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(reason->text, sizeof reason->text, format, arguments);
        va_end(arguments);
        /* Drivers' messages can run over several lines. */
        for (char *end = reason->text; (end = strchr(end, '\n'));)
            *end = ' ';
    }
    return status;
}

plugsmith_status call_failed(plugsmith_reason *reason, const char *call, int code) {
    return fail(reason, PLUGSMITH_FAILED, "%.*s failed with %d (%#x)", (int)strcspn(call, "("),
                call, code, (unsigned)code);
}

plugsmith_status out_of_memory(plugsmith_reason *reason) {
    return fail(reason, PLUGSMITH_FAILED, "the host is out of memory");
}

static void close_device(plugsmith_device *device) {
    if (!device)
        return;
    backend.close(device->state);
    free(device->state);
    free(device);
}

static plugsmith_status open_device(plugsmith_device **opened, plugsmith_device_info *info,
                                    plugsmith_reason *reason) {
    if (!opened || !info)
        return fail(reason, PLUGSMITH_INVALID, "open was given a null pointer");
    *opened = NULL;
    plugsmith_device *device = calloc(1, sizeof *device);
    if (!device || !(device->state = calloc(1, backend.state_size))) {
        free(device);
        return out_of_memory(reason);
    }
    struct properties *properties = &device->properties;
    plugsmith_status status = backend.open(device->state, properties, reason);
    if (status != PLUGSMITH_OK) {
        close_device(device);
        return status;
    }
    if (properties->max_buffer_bytes > MAX_BUFFER_BYTES)
        properties->max_buffer_bytes = MAX_BUFFER_BYTES;
    properties->max_buffer_bytes &= ~UINT64_C(3);
    *info = (plugsmith_device_info){properties->name, capabilities, backend.kernel_count,
                                    properties->max_buffer_bytes};
    *opened = device;
    return PLUGSMITH_OK;
}

static void release_buffer(plugsmith_device *device, plugsmith_buffer *buffer) {
    if (!buffer)
        return;
    backend.release(device->state, buffer->memory);
    free(buffer->memory);
    free(buffer);
}

static plugsmith_status allocate_buffer(plugsmith_device *device, uint64_t bytes,
                                        plugsmith_buffer **allocated, plugsmith_reason *reason) {
    if (!device || !allocated)
        return fail(reason, PLUGSMITH_INVALID, "allocate was given a null pointer");
    *allocated = NULL;
    if (bytes == 0)
        return fail(reason, PLUGSMITH_INVALID, "a buffer cannot be empty");
    if (bytes > device->properties.max_buffer_bytes)
        return fail(reason, PLUGSMITH_TOO_LARGE,
                    "a buffer of %" PRIu64 " bytes is past the limit of %" PRIu64, bytes,
                    device->properties.max_buffer_bytes);
    plugsmith_buffer *buffer =
        calloc(1, sizeof *buffer + (bytes <= HOST_PRODUCT_LIMIT ? (size_t)bytes : 0));
    if (!buffer || !(buffer->memory = calloc(1, backend.memory_size))) {
        free(buffer);
        return out_of_memory(reason);
    }
    buffer->device = device;
    buffer->bytes = bytes;
    size_t padded = ((size_t)bytes + 3) / 4 * 4;
    plugsmith_status status = backend.allocate(device->state, buffer->memory, padded, reason);
    if (status == PLUGSMITH_OK)
        *allocated = buffer;
    else
        release_buffer(device, buffer);
    return status;
}

static plugsmith_status check_copy(const plugsmith_device *device, const plugsmith_buffer *buffer,
                                   const void *data, uint64_t bytes, plugsmith_reason *reason) {
    if (!buffer || buffer->device != device || !data)
        return fail(reason, PLUGSMITH_INVALID, "a copy needs data and a buffer of this device");
    if (bytes != buffer->bytes)
        return fail(reason, PLUGSMITH_INVALID,
                    "a copy of %" PRIu64 " bytes does not match a buffer of %" PRIu64, bytes,
                    buffer->bytes);
    return PLUGSMITH_OK;
}

static plugsmith_status write_buffer(plugsmith_device *device, plugsmith_buffer *buffer,
                                     const void *data, uint64_t bytes, plugsmith_reason *reason) {
    plugsmith_status status = check_copy(device, buffer, data, bytes, reason);
    if (status != PLUGSMITH_OK)
        return status;
    status = backend.write(device->state, buffer->memory, data, (size_t)bytes, reason);
    buffer->mirrored = status == PLUGSMITH_OK && bytes <= HOST_PRODUCT_LIMIT;
    if (buffer->mirrored)
        memcpy(buffer->mirror, data, (size_t)bytes);
    return status;
}

static plugsmith_status read_buffer(plugsmith_device *device, plugsmith_buffer *buffer, void *data,
                                    uint64_t bytes, plugsmith_reason *reason) {
    plugsmith_status status = check_copy(device, buffer, data, bytes, reason);
    if (status != PLUGSMITH_OK)
        return status;
    return backend.read(device->state, buffer->memory, data, (size_t)bytes, reason);
}

/* Holds a task to the device's limits, and its buffers to the task. */
static plugsmith_status check_sizes(const plugsmith_device *device, const plugsmith_task *task,
                                    plugsmith_reason *reason) {
    bool product = task->op == PLUGSMITH_OP_MATMUL;
    unsigned width = task->type == PLUGSMITH_TYPE_F32 ? 4 : 1;
    uint64_t m = task->m, n = task->n, k = task->k;
    const struct {
        const char *name;
        const plugsmith_buffer *buffer;
        uint64_t elements;
        unsigned width;
    } operands[OPERAND_COUNT] = {
        {"a", task->a, product ? m * k : m * n, width},
        {"b", task->b, product ? n * k : m * n, width},
        {"out", task->out, m * n, product ? 4 : width},
    };
    uint64_t limit = device->properties.max_buffer_bytes;

    if (product && k > PLUGSMITH_MAX_K)
        return fail(reason, PLUGSMITH_TOO_LARGE, "k is %" PRIu64 ", past the limit of %d", k,
                    PLUGSMITH_MAX_K);
    for (int i = 0; i < OPERAND_COUNT; i++)
        if (operands[i].elements > limit / operands[i].width)
            return fail(reason, PLUGSMITH_TOO_LARGE, "`%s` is past the limit of %" PRIu64 " bytes",
                        operands[i].name, limit);
    for (int i = 0; i < OPERAND_COUNT; i++) {
        const plugsmith_buffer *buffer = operands[i].buffer;
        uint64_t needed = operands[i].elements * operands[i].width;
        if (needed == 0)
            return fail(reason, PLUGSMITH_INVALID, "a dimension is zero");
        if (!buffer || buffer->device != device)
            return fail(reason, PLUGSMITH_INVALID, "`%s` is not a buffer of this device",
                        operands[i].name);
        if (buffer->bytes < needed)
            return fail(reason, PLUGSMITH_INVALID, "`%s` has %" PRIu64 " bytes and needs %" PRIu64,
                        operands[i].name, buffer->bytes, needed);
    }
    if (task->out == task->a || task->out == task->b)
        return fail(reason, PLUGSMITH_INVALID, "`out` is also an operand");
    return PLUGSMITH_OK;
}

static plugsmith_status multiply_on_host(plugsmith_device *device, const plugsmith_task *task,
                                         plugsmith_reason *reason) {
    struct int8_matrix a = {task->a->mirror, task->m, task->a_zero};
    struct int8_matrix b = {task->b->mirror, task->n, task->b_zero};
    size_t bytes = a.rows * b.rows * sizeof(int32_t);
    int32_t *out = malloc(bytes);
    plugsmith_status status =
        out && int8_matmul(a, b, task->k, out)
            ? backend.write(device->state, task->out->memory, out, bytes, reason)
            : out_of_memory(reason);
    free(out);
    return status;
}

static plugsmith_status run_task(plugsmith_device *device, const plugsmith_task *task,
                                 plugsmith_reason *reason) {
    if (!device || !task)
        return fail(reason, PLUGSMITH_INVALID, "run was given a null pointer");
    unsigned kernel = 0;
    while (kernel < backend.kernel_count &&
           (capabilities[kernel].op != task->op || capabilities[kernel].type != task->type))
        kernel++;
    if (kernel == backend.kernel_count)
        return fail(reason, PLUGSMITH_UNSUPPORTED, "%s lacks operation %u on type %u", backend_name,
                    (unsigned)task->op, (unsigned)task->type);
    plugsmith_status status = check_sizes(device, task, reason);
    if (status != PLUGSMITH_OK)
        return status;

    uint32_t count = task->m * task->n;
    task->out->mirrored = false;
    if (kernel == MATMUL_I8 && (uint64_t)count * task->k <= HOST_PRODUCT_LIMIT &&
        task->a->mirrored && task->b->mirrored)
        return multiply_on_host(device, task, reason);

    uint32_t groups = (count + GROUP_SIZE - 1) / GROUP_SIZE;
    uint32_t height = (groups + MAX_GRID_WIDTH - 1) / MAX_GRID_WIDTH;
    struct launch launch = {
        .kernel = (enum kernel)kernel,
        .operands = {task->a->memory, task->b->memory, task->out->memory},
        .shape = {count, task->n, task->k, task->a_zero, task->b_zero},
        .groups = groups,
        .grid = {(groups + height - 1) / height, height},
    };
    return backend.launch(device->state, &launch, reason);
}

const plugsmith_plugin *plugsmith_plugin_entry(void) {
    static const plugsmith_plugin plugin = {
        .abi_version = PLUGSMITH_ABI_VERSION,
        .backend = backend_name,
        .open = open_device,
        .close = close_device,
        .allocate = allocate_buffer,
        .release = release_buffer,
        .write = write_buffer,
        .read = read_buffer,
        .run = run_task,
    };
    return &plugin;
}
