/* The kinds of number that files and arrays hold. */
#ifndef GE_BASE_NUMBER_H
#define GE_BASE_NUMBER_H

enum ge_number { GE_UNSIGNED, GE_SIGNED, GE_REAL };

/* In a file, integers have 1 to 32 bits, or 64; reals have 16, 24, 32 or 64. */
struct ge_coding {
    enum ge_number number;
    int bits;
};

/* Programs print FLT_MAX as nodata with anything from two digits up, rounded either way. */
#define GE_NEAR_FLT_MAX 3.39e38F

#endif
