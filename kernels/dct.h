/* Cosine transforms of 4 and 8 points, in place. Define GE_DCT_REAL first, as float or vfloat.
 *
 * They are scaled to save multiplications: the orthonormal coefficient k is the result times
 * sqrt(ge_dct_power(n, k)). Each inverse is the transpose, so it wants that power applied. */
#ifndef GE_KERNELS_DCT_H
#define GE_KERNELS_DCT_H

#include "kernels/workgroup.h"

typedef GE_DCT_REAL ge_dct_real;

#define GE_DCT_TAN 0.414213562F /* tan(pi / 8) */

GE_DEVICE_INLINE float ge_dct_power(int n, int k)
{
    int eighths = 8 * k / n; /* the frequency, among those of 8 points */
    return (eighths % 2 ? 1.92387953F : eighths % 4 ? 1.70710678F : 1) / (float)n;
}

/* The odd half of 8 points, which is its own transpose. */
GE_DEVICE_INLINE void ge_dct_odd(ge_dct_real *v)
{
    /* cos(k pi / 16) / cos(pi / 16) */
    const float c3 = 0.847759065F, c5 = 0.566454497F, c7 = 0.198912367F;
    ge_dct_real a = v[0], b = v[1], c = v[2], d = v[3];
    v[0] = a + c3 * b + c5 * c + c7 * d;
    v[1] = c3 * a - c - c7 * b - c5 * d;
    v[2] = c5 * a - b + c7 * c + c3 * d;
    v[3] = c7 * a - d - c5 * b + c3 * c;
}

GE_DEVICE_INLINE void ge_dct4(ge_dct_real *v)
{
    ge_dct_real outer = v[0] + v[3], inner = v[1] + v[2], wide = v[0] - v[3], near = v[1] - v[2];
    v[0] = outer + inner;
    v[1] = wide + GE_DCT_TAN * near;
    v[2] = outer - inner;
    v[3] = GE_DCT_TAN * wide - near;
}

GE_DEVICE_INLINE void ge_idct4(ge_dct_real *v)
{
    ge_dct_real outer = v[0] + v[2], inner = v[0] - v[2];
    ge_dct_real wide = v[1] + GE_DCT_TAN * v[3], near = GE_DCT_TAN * v[1] - v[3];
    v[0] = outer + wide;
    v[1] = inner + near;
    v[2] = inner - near;
    v[3] = outer - wide;
}

GE_DEVICE_INLINE void ge_dct(int n, ge_dct_real *v)
{
    if (n == 4) {
        ge_dct4(v);
        return;
    }
    ge_dct_real even[4], odd[4];
    GE_UNROLLED(i, 4)
        even[i] = v[i] + v[7 - i], odd[i] = v[i] - v[7 - i];
    ge_dct4(even);
    ge_dct_odd(odd);
    GE_UNROLLED(i, 4)
        v[i + i] = even[i], v[i + i + 1] = odd[i];
}

GE_DEVICE_INLINE void ge_idct(int n, ge_dct_real *v)
{
    if (n == 4) {
        ge_idct4(v);
        return;
    }
    ge_dct_real even[4], odd[4];
    GE_UNROLLED(i, 4)
        even[i] = v[i + i], odd[i] = v[i + i + 1];
    ge_idct4(even);
    ge_dct_odd(odd);
    GE_UNROLLED(i, 4)
        v[i] = even[i] + odd[i], v[7 - i] = even[i] - odd[i];
}

#endif
