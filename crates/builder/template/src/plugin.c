#include <stddef.h>
#include <stdint.h>

/* Compiled once for each variant. The compiler uses `sdot` or AVX2 where the variant has them. */
int32_t dot_i8(const int8_t *a, const int8_t *b, size_t count)
{
    int32_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}
