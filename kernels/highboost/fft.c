#include "kernels/highboost/fft.h"

#include <math.h>
#include <pthread.h>

static struct ge_fft_tables tables;

static void fill_tables(void)
{
    for (int i = 0; i < GE_FFT_MOST; i++) {
        tables.cosine[i] = (float)cos(2 * M_PI * i / GE_FFT_MOST);
        tables.sine[i] = (float)sin(2 * M_PI * i / GE_FFT_MOST);
        tables.reversed[i] = (uint16_t)(tables.reversed[i / 2] / 2 + i % 2 * (GE_FFT_MOST / 2));
    }
}

const struct ge_fft_tables *ge_fft_tables(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_tables);
    return &tables;
}
