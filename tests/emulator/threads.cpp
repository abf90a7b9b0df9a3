/* A block's threads, as fibers that run until they reach a barrier or a warp function. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include <vector>

#include "tests/emulator/device.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define __sanitizer_start_switch_fiber(...)
#define __sanitizer_finish_switch_fiber(...)
#endif

#ifndef __x86_64__
#error "the emulator switches stacks on x86-64 only"
#endif

/* swapcontext() would make a system call each time. */
extern "C" void emulated_switch(void **save, void *resume);
asm(R"(
    .pushsection .text
    .type emulated_switch, @function
emulated_switch:
    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
    pop %rcx
    jmp *%rcx
    .popsection
)");

__thread uint3 threadIdx, blockIdx, blockDim, gridDim;

namespace {

constexpr size_t STACK = 256 << 10, GUARD = 4096, CANARY = 256;
constexpr int MAX_THREADS = 1024;

/* Runs one thread after another, so a kernel that never waits needs only one. */
struct Fiber {
    char *stack;
    void *saved;
};

struct EmulatedThread {
    Fiber *fiber;
    uint3 index;
    unsigned mask; /* the rest is for the warp function that it is in */
    emulated_combine combine;
    int argument;
    uint64_t result;
};

/* Sets of lanes. One that is alive and in no other set waits at the block's barrier. */
struct Warp {
    unsigned alive, ready, meeting;
    uint64_t values[32];
};

struct EmulatedBlock {
    const std::function<void()> *kernel;
    void *shared;
    EmulatedThread threads[MAX_THREADS];
    Warp warps[MAX_THREADS / 32];
    int running, votes, last_votes;
    void *saved; /* the scheduler's place, and its stack */
    const void *stack;
    size_t stack_size;
    std::vector<Fiber *> idle;

    ~EmulatedBlock()
    {
        for (Fiber *fiber : idle) {
#ifdef __SANITIZE_ADDRESS__
            ASAN_UNPOISON_MEMORY_REGION(fiber->stack, STACK);
#endif
            munmap(fiber->stack, STACK);
            delete fiber;
        }
    }
};

__thread EmulatedBlock *block;

[[noreturn]] void stop(const char *why)
{
    fprintf(stderr, "emulator: block (%u, %u, %u): %s\n", blockIdx.x, blockIdx.y, blockIdx.z, why);
    abort();
}

void yield(Fiber *fiber)
{
    [[maybe_unused]] void *frames;
    __sanitizer_start_switch_fiber(&frames, block->stack, block->stack_size);
    emulated_switch(&fiber->saved, block->saved);
    __sanitizer_finish_switch_fiber(frames, &block->stack, &block->stack_size);
}

void run_threads()
{
    __sanitizer_finish_switch_fiber(nullptr, &block->stack, &block->stack_size);
    for (;;) {
        (*block->kernel)();
        Fiber *fiber = block->threads[block->running].fiber;
        block->threads[block->running].fiber = nullptr;
        block->warps[block->running / 32].alive &= ~(1U << emulated_lane());
        block->idle.push_back(fiber);
        yield(fiber);
    }
}

Fiber *take_fiber()
{
    if (!block->idle.empty()) {
        Fiber *fiber = block->idle.back();
        block->idle.pop_back();
        return fiber;
    }
    void *stack = mmap(nullptr, STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (stack == MAP_FAILED || mprotect(stack, GUARD, PROT_NONE))
        stop("no memory for a thread's stack");
    /* Staggered, or all stacks would compete for the same lines of the cache. */
    char *end = static_cast<char *>(stack) + STACK - block->running % 64 * 192;
    void **top = reinterpret_cast<void **>(end);
    top[-2] = reinterpret_cast<void *>(run_threads);
    return new Fiber{static_cast<char *>(stack), top - 8}; /* below it, six registers to pop */
}

void resume(int index)
{
    EmulatedThread &thread = block->threads[index];
    block->running = index;
    threadIdx = thread.index;
    if (!thread.fiber)
        thread.fiber = take_fiber();
    [[maybe_unused]] void *frames;
    __sanitizer_start_switch_fiber(&frames, thread.fiber->stack, STACK);
    emulated_switch(&block->saved, thread.fiber->saved);
    __sanitizer_finish_switch_fiber(frames, nullptr, nullptr);
}

/* Ends each warp function that all of its lanes have reached. */
void end_meetings(Warp &warp, EmulatedThread *threads)
{
    for (unsigned left = warp.meeting; left;) {
        unsigned mask = threads[__builtin_ctz(left)].mask, lanes = mask & warp.alive, came = 0;
        for (unsigned rest = left; rest; rest &= rest - 1)
            came |= threads[__builtin_ctz(rest)].mask == mask ? rest & -rest : 0;
        left &= ~came;
        if (came != lanes)
            continue;
        for (unsigned rest = lanes; rest; rest &= rest - 1) {
            EmulatedThread &thread = threads[__builtin_ctz(rest)];
            thread.result = thread.combine(warp.values, lanes, thread.argument);
        }
        warp.meeting &= ~lanes;
        warp.ready |= lanes;
    }
}

void run_warp(int index, bool backwards)
{
    Warp &warp = block->warps[index];
    for (warp.ready = warp.alive; warp.ready; end_meetings(warp, block->threads + 32 * index)) {
        while (warp.ready) {
            int lane = backwards ? 31 - __builtin_clz(warp.ready) : __builtin_ctz(warp.ready);
            warp.ready &= ~(1U << lane);
            resume(32 * index + lane);
        }
    }
    if (warp.meeting)
        stop("a warp function's mask is not the set of lanes that reach it");
}

void run_block(int threads, bool backwards)
{
    int warps = (threads + 31) / 32;
    for (int i = 0; i < warps; i++)
        block->warps[i].alive = ~0U >> std::max(32 * (i + 1) - threads, 0);
    for (unsigned alive = 1; alive;) {
        alive = 0;
        for (int i = 0; i < warps; i++) {
            int index = backwards ? warps - 1 - i : i;
            run_warp(index, backwards);
            alive |= block->warps[index].alive;
        }
        block->last_votes = block->votes;
        block->votes = 0;
    }
}

} // namespace

void emulated_run_grid(dim3 grid, dim3 size, size_t shared, const std::function<void()> &thread)
{
    static thread_local std::vector<EmulatedBlock> of_this_thread(1);
    block = of_this_thread.data();
    block->kernel = &thread;
    gridDim = {grid.x, grid.y, grid.z};
    blockDim = {size.x, size.y, size.z};
    unsigned threads = size.x * size.y * size.z;
    for (unsigned i = 0; i < threads; i++)
        block->threads[i].index = {i % size.x, i / size.x % size.y, i / size.x / size.y};

    std::vector<float4> memory((shared + CANARY) / sizeof(float4) + 1);
    char *bytes = reinterpret_cast<char *>(memory.data());
    block->shared = bytes;
    for (uint64_t i = 0; i < uint64_t(grid.x) * grid.y * grid.z; i++) {
        blockIdx = {unsigned(i % grid.x), unsigned(i / grid.x % grid.y),
                    unsigned(i / grid.x / grid.y)};
        memset(bytes, EMULATED_POISON, shared + CANARY);
#ifdef __SANITIZE_ADDRESS__
        ASAN_POISON_MEMORY_REGION(bytes + shared, CANARY);
#endif
        run_block(threads, i % 2);
#ifdef __SANITIZE_ADDRESS__
        ASAN_UNPOISON_MEMORY_REGION(bytes + shared, CANARY);
#endif
        if (std::count(bytes + shared, bytes + shared + CANARY, EMULATED_POISON) != CANARY)
            stop("a write beyond the launch's shared memory");
    }
}

void *emulated_shared_memory() { return block->shared; }

int emulated_lane() { return block->running % 32; }

int __syncthreads_count(int predicate)
{
    block->votes += predicate != 0;
    yield(block->threads[block->running].fiber);
    return block->last_votes;
}

uint64_t emulated_meet(unsigned mask, uint64_t value, emulated_combine combine, int argument)
{
    EmulatedThread &thread = block->threads[block->running];
    Warp &warp = block->warps[block->running / 32];
    thread.mask = mask;
    thread.combine = combine;
    thread.argument = argument;
    warp.values[emulated_lane()] = value;
    warp.meeting |= 1U << emulated_lane();
    yield(thread.fiber);
    return thread.result;
}
