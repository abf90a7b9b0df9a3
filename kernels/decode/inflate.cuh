/* zlib streams (RFC 1950 and 1951), with a block of threads on each.
 *
 * Nothing says where a Deflate block's tokens start, but a decoder that starts at a wrong bit soon
 * falls into step with the true one. So the bits ahead are cut into spans, one for each thread,
 * and a span is decoded again from where its neighbour ended until all agree. The spans' sizes
 * then say where their bytes go, and a last decoding marks the tokens there. */
#ifndef GE_KERNELS_DECODE_INFLATE_CUH
#define GE_KERNELS_DECODE_INFLATE_CUH

#include "kernels/decode/adler.cuh"
#include "kernels/decode/matches.cuh"
#include "kernels/decode/rows.cuh"
#include "kernels/decode/tokens.cuh"

/* More than any token has, and about what it takes to fall into step. */
constexpr unsigned MIN_SPAN_BITS = 160;

/* How many spans must be decoded again, the first of them, and the first that ends the block. */
struct span_round {
    unsigned queued, first_queued, first_stopped;
};

/* In shared memory, followed by the window of marks and then by the staged input. */
struct alignas(16) inflate_memory {
    block_codes codes;
    match_memory matches;
    unsigned span_end[DECODE_THREADS], span_bytes[DECODE_THREADS];
    unsigned queue[DECODE_THREADS]; /* where spans are to be decoded from */
    span_round rounds[2];
};

/* The marks in the window, which are whole steps, and the room for staged input. */
struct inflate_sizes {
    unsigned window, input_bytes;
};

/* The tokens that one thread has yet to mark. */
struct token_cursor {
    unsigned position, at, end; /* in the input; in the output */
};

/* A stretch is a stored block, or as much of another as the threads take at once. All threads hold
 * the same state, but for `earliest` and `adler`. */
class inflater
{
  public:
    __device__ inflater(const decode_task &of, inflate_sizes sizes)
        : task(of), memory(*ge_shared<inflate_memory>()),
          marks(reinterpret_cast<int16_t *>(&memory + 1)), window(sizes.window),
          input(of.chunk, marks + window, sizes.input_bytes), budget(of), position(input.begin)
    {
    }

    __device__ bool run()
    {
        for (unsigned i = threadIdx.x; i < window / 8; i += DECODE_THREADS)
            reinterpret_cast<uint4 *>(marks)[i] = uint4{};
        if (!read_zlib_header())
            return false;
        do {
            if ((!in_block && !read_block_header()) || !decode_stretch())
                return false;
        } while (!finished());
        return !__syncthreads_or(earliest < 0) && made >= task.scene_bytes() && check_adler();
    }

  private:
    const decode_task &task;
    inflate_memory &memory;
    int16_t *marks;
    unsigned window;
    staged_input input;
    step_budget budget;
    unsigned position;               /* of the next bit to read */
    unsigned made = 0, resolved = 0; /* bytes of output: marked, and before the window */
    bool in_block = false, last_block = false, stored = false;
    unsigned block_start = 0, expected_bits = ~0U; /* of its tokens, going by the block before */
    int earliest = 0; /* below 0 if this thread met a match from before the output */
    int carried = 0;  /* the mark of the last byte resolved */
    adler_terms adler;

    __device__ bool finished() const
    {
        return last_block && !in_block;
    }

    /* Deflate with a window of at most 32 KiB, and no preset dictionary. */
    __device__ bool read_zlib_header()
    {
        input.stage(position, 16);
        const unsigned header = __byte_perm(input.peek(position), 0, 0x4401);
        position += 16;
        return (header & 0x8f20) == 0x0800 && header % 31 == 0;
    }

    __device__ bool check_adler()
    {
        position = GE_ROUND_UP(position, 8);
        input.stage(position, 32);
        return adler.checksum(made, memory.codes.sums) ==
                   __byte_perm(input.peek(position), 0, 0x0123) &&
               position + 32 <= input.end;
    }

    __device__ bool read_block_header()
    {
        input.stage(position, 128);
        const unsigned bits = input.peek(position), type = bits / 2 % 4;
        position += 3;
        in_block = true;
        last_block = bits % 2;
        stored = type == 0;
        if (type == 3 || !budget.take() ||
            (!stored && !read_codes(memory.codes, input, position, type == 2)))
            return false;
        block_start = position;
        return position < input.end;
    }

    /* Passes over a stored block's bytes. */
    __device__ bool measure_stored(unsigned &bytes)
    {
        position = GE_ROUND_UP(position, 8);
        const unsigned lengths = input.peek(position);
        bytes = lengths & 0xffff;
        position += 32 + 8 * bytes;
        in_block = false;
        return bytes == ~lengths >> 16 && position <= input.end;
    }

    /* Bits past the block's end are decoded in vain, and a short guess costs another stretch. */
    __device__ unsigned guess_bits() const
    {
        const unsigned done = position - block_start;
        const unsigned guess = done < expected_bits ? max(expected_bits - done, 32 * MIN_SPAN_BITS)
                                                    : max(done / 4, 256 * MIN_SPAN_BITS);
        return min(min(guess, input.end - position), input.capacity - STAGING_SLACK);
    }

    /* For any one thread: counts the bytes of the tokens that start from `at` to `limit`. */
    __device__ void measure_span(unsigned span, unsigned at, unsigned limit) const
    {
        unsigned bytes = 0;
        while (at < limit) {
            const inflate_token token = read_token(memory.codes, input, at);
            at += token.bits;
            bytes += token.bytes;
        }
        memory.span_end[span] = at;
        memory.span_bytes[span] = bytes;
    }

    /* Finds where each thread's tokens start, in the next `bits` or up to the block's end. Returns
     * how many spans there are, or 0 when out of steps. Each round settles at least one more. */
    __device__ unsigned align_spans(unsigned bits, unsigned &start)
    {
        const unsigned me = threadIdx.x;
        const unsigned span_bits = max(GE_DIV_UP(bits, DECODE_THREADS), MIN_SPAN_BITS);
        const unsigned spans = GE_DIV_UP(bits, span_bits);
        start = position + me * span_bits;
        for (unsigned queued = spans, turn = 0; budget.take(); turn++) {
            span_round &round = memory.rounds[turn % 2];
            if (me == 0)
                round = {0, spans, spans - 1};
            if (me < queued) {
                const unsigned from = turn ? memory.queue[me] : start;
                const unsigned span = (from - position) / span_bits;
                measure_span(span, from, position + min((span + 1) * span_bits, bits));
            }
            __syncthreads();
            if (me < spans) {
                const unsigned before = me ? memory.span_end[me - 1] : start;
                if (before != start && !(before & TOKEN_STOPS)) {
                    memory.queue[atomicAdd(&round.queued, 1)] = start = before;
                    atomicMin(&round.first_queued, me);
                }
                if (memory.span_end[me] & TOKEN_STOPS)
                    atomicMin(&round.first_stopped, me);
            }
            __syncthreads();
            if (round.first_stopped < round.first_queued)
                return round.first_stopped + 1;
            queued = round.queued;
        }
        return 0;
    }

    /* Passes over as many of the block's tokens as the threads can take at once. */
    __device__ bool measure_tokens(token_cursor &cursor, unsigned &bytes)
    {
        if (position >= input.end)
            return false;
        const unsigned bits = guess_bits();
        input.stage(position, bits);
        const unsigned spans = align_spans(bits, cursor.position);
        if (!spans)
            return false;
        const unsigned end = memory.span_end[spans - 1];
        const unsigned mine = threadIdx.x < spans ? memory.span_bytes[threadIdx.x] : 0;
        cursor.at = made + ge_sum_before(mine, memory.codes.sums, bytes);
        cursor.end = cursor.at + mine;
        position = end & ~TOKEN_STOPS;
        in_block = !(end & TOKEN_STOPS);
        if (!in_block)
            expected_bits = (position - block_start) / 16 * 17;
        return !(end & TOKEN_INVALID);
    }

    /* For any one thread. */
    __device__ void mark_tokens(token_cursor &cursor, unsigned limit)
    {
        for (limit = min(limit, cursor.end); cursor.at < limit;) {
            const inflate_token token = read_token(memory.codes, input, cursor.position);
            marks[cursor.at - resolved] = int16_t(token.mark);
            earliest = min(earliest, int(cursor.at) + token.mark);
            cursor.position += token.bits;
            cursor.at += token.bytes;
        }
    }

    /* The stored block ends at `position`, and at `end` of the output. */
    __device__ void mark_stored(unsigned limit, unsigned end)
    {
        const uint8_t *after = input.address(position);
#pragma unroll 4
        for (unsigned at = made + threadIdx.x; at < limit; at += DECODE_THREADS)
            marks[at - resolved] = LITERAL_MARK + __ldg(after - (end - at));
    }

    __device__ void resolve_window()
    {
        /* Zeros after the last byte leave the checksum as it is. */
        for (unsigned at = made + threadIdx.x; at < GE_ROUND_UP(made, RESOLVE_STEP);
             at += DECODE_THREADS)
            marks[at - resolved] = LITERAL_MARK;
        __syncthreads();
        for (unsigned step = resolved; step < made; step += RESOLVE_STEP) {
            const uint2 bytes =
                resolve_step(marks + (step - resolved), memory.matches, step, carried);
            const unsigned at = step + threadIdx.x * THREAD_MARKS;
            adler.add(bytes, at);
            *reinterpret_cast<uint2 *>(task.ring_at(at)) = bytes;
        }
        restore_rows(task, resolved, made);
        resolved = made;
    }

    /* A window waits to be resolved until it is full or the last. */
    __device__ bool decode_stretch()
    {
        token_cursor cursor = {};
        unsigned bytes;
        if (!(stored ? measure_stored(bytes) : measure_tokens(cursor, bytes)) ||
            bytes > task.padded_bytes() - made)
            return false;
        const unsigned end = made + bytes;
        do {
            const unsigned limit = min(end, resolved + window);
            if (stored)
                mark_stored(limit, end);
            else
                mark_tokens(cursor, limit);
            made = limit;
            if (made == resolved + window || finished())
                resolve_window();
        } while (made < end);
        return true;
    }
};

#endif
