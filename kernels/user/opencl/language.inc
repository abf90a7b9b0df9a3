/* What OpenCL C lacks of C, and the checks that translate.c, divisions.c and checks.c put in. Every
 * OpenCL compiler overloads functions and has GNU's statements in expressions, being Clang. */

#define GE_OVERLOADED GE_INLINE __attribute__((overloadable))

/* One thread's way through the user's code. */
struct ge_run {
    int fault;
    int turns;    /* that its loops may still take at this pixel */
    bool counts;  /* the pixel is valid */
    bool leaving; /* every function is to return at once */
};

GE_INLINE void ge_fail(struct ge_run *run, int cause, int line)
{
    run->fault = run->fault || !run->counts ? run->fault : cause + GE_FAULTS * line;
}

/* Called every 512 turns. */
GE_INLINE void ge_spend(struct ge_run *run, int line)
{
    run->turns -= 512;
    if (run->turns < 0)
        ge_fail(run, GE_FAULT_ENDLESS, line);
    run->leaving = run->fault || !run->counts;
}

#define GE_LEAVE_TOO if (ge_run->leaving) goto ge_out
#define GE_NO_VALUE ge_fail(ge_run, GE_FAULT_NO_VALUE, __LINE__); goto ge_out
#define ge_poll(since, line) ({ ge_spend(ge_run, line); GE_LEAVE_TOO; 0; })

/* Both sides are first brought to the type of the result, T. */
#define GE_WHOLE_DIVISION(A, B, T, least)                                                          \
    GE_OVERLOADED T ge_divisor(struct ge_run *run, int line, A a, B b)                             \
    {                                                                                              \
        bool overflows = least && (T)a == least && (T)b == (T)-1;                                  \
        if (b == 0 || overflows)                                                                   \
            ge_fail(run, overflows ? GE_FAULT_OVERFLOW : GE_FAULT_ZERO, line);                     \
        return b == 0 || overflows ? 1 : b;                                                        \
    }                                                                                              \
    GE_OVERLOADED T ge_quotient(struct ge_run *run, int line, A a, B b) { return a / ge_divisor(run, line, a, b); } \
    GE_OVERLOADED T ge_remainder(struct ge_run *run, int line, A a, B b) { return a % ge_divisor(run, line, a, b); }
#define GE_REAL_DIVISION(A, B, T)                                                                  \
    GE_OVERLOADED T ge_quotient(struct ge_run *run, int line, A a, B b) { return a / b; }

#define GE_WHOLE_PAIR(NARROW, T, least) GE_WHOLE_DIVISION(NARROW, T, T, least) GE_WHOLE_DIVISION(T, NARROW, T, least)
#define GE_REAL_PAIR(NARROW, T) GE_REAL_DIVISION(NARROW, T, T) GE_REAL_DIVISION(T, NARROW, T)
#define GE_REAL_DIVISIONS(T)                                                                       \
    GE_REAL_DIVISION(T, T, T) GE_REAL_PAIR(int, T) GE_REAL_PAIR(uint, T) GE_REAL_PAIR(long, T) GE_REAL_PAIR(ulong, T)

GE_WHOLE_DIVISION(int, int, int, INT_MIN)
GE_WHOLE_DIVISION(uint, uint, uint, 0) GE_WHOLE_PAIR(int, uint, 0)
GE_WHOLE_DIVISION(long, long, long, LONG_MIN) GE_WHOLE_PAIR(int, long, LONG_MIN) GE_WHOLE_PAIR(uint, long, LONG_MIN)
GE_WHOLE_DIVISION(ulong, ulong, ulong, 0) GE_WHOLE_PAIR(int, ulong, 0) GE_WHOLE_PAIR(uint, ulong, 0) GE_WHOLE_PAIR(long, ulong, 0)
GE_REAL_DIVISIONS(float)
GE_REAL_DIVISIONS(double) GE_REAL_PAIR(float, double)

#define GE_DIVIDE(checked, op, line, a, b) checked(ge_run, line, +a, +b)
#define GE_DIVIDE_IN(checked, op, line, a, b) ({ __typeof__(&a) ge_target = &a; *ge_target = checked(ge_run, line, +*ge_target, +b); })
#define GE_DIVIDE_CONSTANT(checked, op, line, a, b) __builtin_choose_expr(__builtin_constant_p(a op b), a op b, checked(ge_run, line, +a, +b))

/* As in <tgmath.h>, a function of floats alone is a float, and any other a double. */
GE_OVERLOADED float ge_real(float x) { return x; }
GE_OVERLOADED double ge_real(double x) { return x; }
GE_OVERLOADED double ge_real(int x) { return x; }
GE_OVERLOADED double ge_real(uint x) { return x; }
GE_OVERLOADED double ge_real(long x) { return x; }
GE_OVERLOADED double ge_real(ulong x) { return x; }

#define GE_OF_TWO(name, A, B, T) GE_OVERLOADED T ge_with_two_##name(A a, B b) { return name((T)a, (T)b); }
#define GE_COMMON(a, b, c) __typeof__(ge_real(+a) + ge_real(+b) + ge_real(+c))
#define GE_FUSED(a, b, c) ({ typedef GE_COMMON(a, b, c) ge_common; fma((ge_common)a, (ge_common)b, (ge_common)c); })
