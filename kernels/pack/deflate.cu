/* Deflate (RFC 1951) in zlib's wrapping (RFC 1950). After a predictor, searching for matches gains
 * little on imagery, so this uses only Huffman codes and runs of one byte.
 *
 * A block of the file is cut into chunks. One kernel turns each chunk, in place, into a Deflate
 * block with its own codes that ends on a whole byte. Another joins them in the host's memory. */
#include "kernels/backend/scan.cuh"
#include "kernels/pack/deflate.cuh"
#include "kernels/pack/huffman.cuh"

namespace
{

constexpr int THREADS = 512;
constexpr int WORDS = 16; /* of four bytes, for each thread */
constexpr int CHUNK = THREADS * WORDS * 4;

constexpr int END_OF_BLOCK = 256;
constexpr int LITERAL_CODES = 286; /* and two distance codes of one bit, to make HUFFMAN_SYMBOLS */
constexpr int LENGTH_CODES = 19;
constexpr int PREAMBLE_BITS = 17 + 3 * LENGTH_CODES;
constexpr int STORED_HEAD = 5, ZLIB_HEAD = 2, ZLIB_TAIL = 4;
constexpr unsigned ADLER_MODULUS = 65521;

/* The bus is saturated by few threads, and more would only keep other kernels waiting. */
constexpr int JOIN_THREADS = 256;
constexpr int JOIN_BLOCKS = 16;

struct chunk_result {
    unsigned size; /* in the stream. If that is more than the chunk, it is to be stored */
    unsigned adler_a, adler_b; /* its terms of the block's sums */
};

struct chunking {
    ge_pack_layout layout;
    int block_bytes, mask_bytes;
    int sample_blocks, sample_chunks, chunks;
};

struct deflate_chunk {
    int block, block_bytes;
    int number; /* within the block */
    int bytes;
    bool last;
    size_t slot; /* of the block, from the start of the buffer */
};

chunking chunking_of(const ge_block_format &format, const ge_pack_layout &layout)
{
    chunking all = {};
    all.layout = layout;
    all.block_bytes = (int)ge_block_bytes(&format, 0);
    all.mask_bytes = (int)ge_block_bytes(&format, GE_MASK_PLANE);
    all.sample_blocks = layout.cells * layout.layers;
    all.sample_chunks = all.sample_blocks * (all.block_bytes / CHUNK);
    all.chunks = all.sample_chunks + layout.mask * layout.cells * GE_DIV_UP(all.mask_bytes, CHUNK);
    return all;
}

__device__ deflate_chunk chunk_at(const chunking &all, int index)
{
    bool mask = index >= all.sample_chunks;
    int bytes = mask ? all.mask_bytes : all.block_bytes, each = GE_DIV_UP(bytes, CHUNK);
    index -= mask ? all.sample_chunks : 0;
    int block = index / each + (mask ? all.sample_blocks : 0), number = index % each;
    return {block,
            bytes,
            number,
            min(bytes, CHUNK),
            number == each - 1,
            all.layout.first_slot + ge_slot_offset(&all.layout, block)};
}

__device__ unsigned sum_of_all(unsigned value, unsigned *sums)
{
    unsigned total;
    ge_sum_before(value, sums, total);
    return total;
}

/* Appends to zeroed shared memory from any bit on, beside other threads. */
class bit_writer
{
  public:
    __device__ bit_writer(unsigned *words, unsigned bit) : to(words + bit / 32), held(bit % 32)
    {
    }

    __device__ void put(bit_string string)
    {
        bits |= (uint64_t)string.bits << held;
        held += string.length;
        if (held >= 32) {
            atomicOr(to++, (unsigned)bits);
            bits >>= 32;
            held -= 32;
        }
    }

    __device__ void flush()
    {
        if (bits)
            atomicOr(to, (unsigned)bits);
    }

  private:
    unsigned *to;
    int held;
    uint64_t bits = 0;
};

__device__ void put_at(unsigned *words, unsigned bit, bit_string string)
{
    bit_writer writer(words, bit);
    writer.put(string);
    writer.flush();
}

__device__ bit_string operator+(bit_string first, bit_string second)
{
    return {first.bits | second.bits << first.length, first.length + second.length};
}

/* A symbol, and the plain bits that follow its code. */
struct deflate_token {
    int symbol;
    bit_string extra;
};

/* A run of 4 to 256 bytes. Its last extra bit is the code of distance 1. */
__device__ deflate_token run_token(int bytes)
{
    int over = bytes - 3, extra = max(29 - __clz(over), 0);
    return {257 + 4 * extra + (over >> extra), {over & ((1U << extra) - 1), extra + 1}};
}

/* One thread's bytes. Runs are whole words, and stay within the 256 bytes of four threads. */
struct thread_bytes {
    unsigned words[WORDS];
    unsigned literals, run_starts; /* a bit for each word */
    uint64_t repeats;              /* from this thread's first word on */

    __device__ void load(const uint8_t *from, int bytes)
    {
        bool inside = threadIdx.x * sizeof words < (unsigned)bytes;
        for (int i = 0; i < WORDS / 4; i++) {
            const uint4 *at = reinterpret_cast<const uint4 *>(from + threadIdx.x * sizeof words);
            uint4 four = inside ? at[i] : make_uint4(0, 0, 0, 0);
            words[4 * i] = four.x;
            words[4 * i + 1] = four.y;
            words[4 * i + 2] = four.z;
            words[4 * i + 3] = four.w;
        }
        bool follows = inside && threadIdx.x > 0;
        unsigned mine = 0, before = follows ? from[threadIdx.x * sizeof words - 1] : 0;
        for (int i = 0; i < WORDS; i++) {
            mine |= unsigned(words[i] == before * 0x01010101U && (i ? inside : follows)) << i;
            before = words[i] >> 24;
        }
        int shift = threadIdx.x % 4 * WORDS;
        uint64_t group = (uint64_t)mine << shift;
        group |= __shfl_xor_sync(GE_WARP_ALL, group, 1);
        group |= __shfl_xor_sync(GE_WARP_ALL, group, 2);
        repeats = group >> shift;
        run_starts = mine & ~(unsigned)(group << 1 >> shift);
        literals = inside ? ~mine : 0;
    }

    /* Calls `literal` with four bytes or `run` with a token, in the stream's order. */
    template <typename Literal, typename Run> __device__ void visit(Literal literal, Run run) const
    {
#pragma unroll
        for (int i = 0; i < WORDS; i++) {
            if (literals >> i & 1) {
                literal(words[i]);
            } else if (run_starts >> i & 1) {
                uint64_t others = ~(repeats >> i);
                run(run_token(others ? 4 * (__ffsll(others) - 1) : 256));
            }
        }
    }

    /* Adler-32 adds up the bytes, and each byte times its distance from the end. */
    __device__ uint2 adler(unsigned bytes_after) const
    {
        unsigned a = 0, b = 0;
        for (unsigned word : words) {
            b = __dp4a(word, 0x01020304U, b + 4 * a);
            a = __dp4a(word, 0x01010101U, a);
        }
        return make_uint2(a, (b + a * (bytes_after % ADLER_MODULUS)) % ADLER_MODULUS);
    }
};

struct __align__(16) chunk_encoder
{
    unsigned stream[CHUNK / 4];
    huffman_work work;
    unsigned counts[HUFFMAN_SYMBOLS];
    unsigned codes[HUFFMAN_SYMBOLS]; /* bits << 8 | length */
    unsigned length_counts[LENGTH_CODES], length_codes[LENGTH_CODES];
    uint8_t lengths[HUFFMAN_SYMBOLS];
    unsigned changes[HUFFMAN_SYMBOLS / 32 + 1]; /* a bit where a run of equal lengths starts */
    unsigned sums[THREADS / 32];
};

__device__ unsigned stored_code(bit_string code)
{
    return code.bits << 8 | code.length;
}

__device__ bit_string code_of(const unsigned *codes, int symbol)
{
    return {codes[symbol] >> 8, int(codes[symbol] & 0xff)};
}

__device__ void clear(chunk_encoder &shared)
{
    for (int i = threadIdx.x; i < CHUNK / 16; i += THREADS)
        reinterpret_cast<uint4 *>(shared.stream)[i] = make_uint4(0, 0, 0, 0);
    if (threadIdx.x < HUFFMAN_SYMBOLS)
        shared.counts[threadIdx.x] = threadIdx.x == END_OF_BLOCK;
    if (threadIdx.x < LENGTH_CODES)
        shared.length_counts[threadIdx.x] = 0;
    __syncthreads();
}

__device__ void make_codes(chunk_encoder &shared, const thread_bytes &mine)
{
    mine.visit(
        [&](unsigned word) {
            for (int shift = 0; shift < 32; shift += 8)
                atomicAdd(&shared.counts[word >> shift & 0xff], 1);
        },
        [&](deflate_token run) { atomicAdd(&shared.counts[run.symbol], 1); });
    __syncthreads();
    bool symbol = threadIdx.x < HUFFMAN_SYMBOLS;
    bit_string code =
        huffman_code<HUFFMAN_SYMBOLS, 15>(shared.work, symbol ? shared.counts[threadIdx.x] : 0);
    if (symbol) {
        shared.codes[threadIdx.x] = stored_code(code);
        shared.lengths[threadIdx.x] = threadIdx.x < LITERAL_CODES ? code.length : 1;
    }
    __syncthreads();
}

/* What the header says for this thread's code length: the length itself, a repeat that covers it
 * and some that follow, or nothing (symbol -1) if an earlier repeat covers it. */
__device__ deflate_token length_token(chunk_encoder &shared)
{
    int me = threadIdx.x;
    bool inside = me < HUFFMAN_SYMBOLS;
    int length = inside ? shared.lengths[me] : 0;
    unsigned changes =
        __ballot_sync(GE_WARP_ALL, !inside || me == 0 || shared.lengths[me - 1] != length);
    if (me % 32 == 0 && me <= HUFFMAN_SYMBOLS)
        shared.changes[me / 32] = changes;
    __syncthreads();
    if (!inside)
        return {-1, {}};

    unsigned up_to_me = ~0U >> (31 - me % 32), below = changes & up_to_me;
    unsigned above = changes & ~up_to_me;
    int low = me / 32, high = low;
    while (!below)
        below = shared.changes[--low];
    while (!above)
        above = shared.changes[++high];
    int start = 32 * low + 31 - __clz(below), end = 32 * high + __ffs(above) - 1;

    start += length != 0; /* only zeros can be repeated without first being said */
    int most = length ? 6 : 138, first = me - (me - start) % most, count = min(most, end - first);
    if (me < start || count < 3)
        return {length, {}};
    if (me > first)
        return {-1, {}};
    if (length)
        return {16, {count - 3U, 2}};
    return count < 11 ? deflate_token{17, {count - 3U, 3}} : deflate_token{18, {count - 11U, 7}};
}

/* This thread's part of the list of code lengths. */
__device__ bit_string make_header(chunk_encoder &shared)
{
    deflate_token mine = length_token(shared);
    if (mine.symbol >= 0)
        atomicAdd(&shared.length_counts[mine.symbol], 1);
    __syncthreads();
    bool symbol = threadIdx.x < LENGTH_CODES;
    bit_string code = huffman_code<LENGTH_CODES + 1, 7>(
        shared.work, symbol ? shared.length_counts[threadIdx.x] : 0);
    if (symbol)
        shared.length_codes[threadIdx.x] = stored_code(code);
    __syncthreads();
    return mine.symbol < 0 ? bit_string{} : code_of(shared.length_codes, mine.symbol) + mine.extra;
}

__device__ void put_preamble(chunk_encoder &shared, bool last)
{
    static constexpr uint8_t order[LENGTH_CODES] = {16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                                    11, 4,  12, 3, 13, 2, 14, 1, 15};
    if (threadIdx.x == 0)
        put_at(shared.stream, 0,
               bit_string{last, 1} + bit_string{2, 2} + bit_string{LITERAL_CODES - 257, 5} +
                   bit_string{2 - 1, 5} + bit_string{LENGTH_CODES - 4, 4});
    if (threadIdx.x < LENGTH_CODES) {
        unsigned length = code_of(shared.length_codes, order[threadIdx.x]).length;
        put_at(shared.stream, 17 + 3 * threadIdx.x, {length, 3});
    }
}

/* Calls `put` with the bits of this thread's bytes, in order. */
template <typename Put>
__device__ void for_each_code(const chunk_encoder &shared, const thread_bytes &mine, Put put)
{
    mine.visit(
        [&](unsigned word) {
            put(code_of(shared.codes, word & 0xff) + code_of(shared.codes, word >> 8 & 0xff));
            put(code_of(shared.codes, word >> 16 & 0xff) + code_of(shared.codes, word >> 24));
        },
        [&](deflate_token run) { put(code_of(shared.codes, run.symbol) + run.extra); });
    if (threadIdx.x == THREADS - 1)
        put(code_of(shared.codes, END_OF_BLOCK));
}

/* Fills shared.stream and returns its size, unless that is more than the chunk's. */
__device__ unsigned encode(chunk_encoder &shared, const thread_bytes &mine, const deflate_chunk &at)
{
    make_codes(shared, mine);
    bit_string header = make_header(shared);

    /* One scan places both: a header has under 2^12 bits, and the data under 2^20. */
    unsigned bits = 0, total;
    for_each_code(shared, mine, [&](bit_string string) { bits += string.length; });
    unsigned before = ge_sum_before(bits << 12 | header.length, shared.sums, total);
    unsigned data_start = PREAMBLE_BITS + total % 4096, end = data_start + total / 4096;

    /* An empty stored block brings the stream to a whole byte for the next chunk. */
    unsigned size = at.last ? GE_DIV_UP(end, 8) : GE_DIV_UP(end + 3, 8) + 4;
    if (size > (unsigned)at.bytes)
        return at.bytes + STORED_HEAD;
    put_preamble(shared, at.last);
    put_at(shared.stream, PREAMBLE_BITS + before % 4096, header);
    bit_writer writer(shared.stream, data_start + before / 4096);
    for_each_code(shared, mine, [&](bit_string string) { writer.put(string); });
    writer.flush();
    if (threadIdx.x == 0 && !at.last)
        put_at(shared.stream, 8 * (size - 2), {0xffff, 16});
    return size;
}

__global__ void __launch_bounds__(THREADS, 2)
    encode_chunks(const __grid_constant__ chunking all, uint8_t *raw, chunk_result *results)
{
    __shared__ chunk_encoder shared;
    deflate_chunk at = chunk_at(all, blockIdx.x);
    uint8_t *bytes = raw + at.slot + (size_t)at.number * CHUNK;
    thread_bytes mine;
    mine.load(bytes, at.bytes);
    clear(shared);

    uint2 adler = mine.adler(at.block_bytes - at.number * CHUNK - (threadIdx.x + 1) * WORDS * 4);
    chunk_result result;
    result.adler_a = sum_of_all(adler.x, shared.sums) % ADLER_MODULUS;
    result.adler_b = sum_of_all(adler.y, shared.sums) % ADLER_MODULUS;
    result.size = encode(shared, mine, at);
    __syncthreads();
    if (threadIdx.x == 0)
        results[blockIdx.x] = result;
    if (result.size <= (unsigned)at.bytes)
        for (unsigned i = threadIdx.x; i < GE_DIV_UP(result.size, 16); i += THREADS)
            reinterpret_cast<uint4 *>(bytes)[i] = reinterpret_cast<uint4 *>(shared.stream)[i];
}

/* From aligned words to any address, in stores that fill whole lines of the host's cache.
 * It may read a word past the end. */
__device__ void send(uint8_t *to, const uint8_t *__restrict__ from, int size)
{
    int head = min(int(-(uintptr_t)to % 16), size), vectors = (size - head) / 16;
    int tail = head + 16 * vectors + threadIdx.x, shift = head % 4 * 8;
    if ((int)threadIdx.x < head)
        to[threadIdx.x] = from[threadIdx.x];
    if (tail < size)
        to[tail] = from[tail];
    const unsigned *words = reinterpret_cast<const unsigned *>(from) + head / 4;
    int skew = (uintptr_t)(to + head) / 16 % 32;
#pragma unroll 4
    for (int i = threadIdx.x - skew; i < vectors; i += JOIN_THREADS) {
        if (i < 0)
            continue;
        const unsigned *w = words + 4 * i;
        reinterpret_cast<uint4 *>(to + head)[i] =
            make_uint4(__funnelshift_r(w[0], w[1], shift), __funnelshift_r(w[1], w[2], shift),
                       __funnelshift_r(w[2], w[3], shift), __funnelshift_r(w[3], w[4], shift));
    }
}

__device__ void send_number(uint8_t *to, uint64_t number, unsigned bytes)
{
    if (threadIdx.x < bytes)
        to[threadIdx.x] = uint8_t(number >> 8 * threadIdx.x);
}

/* A field's sum over some chunks. Blocks are at most 1 GiB, so it fits. */
__device__ unsigned sum_results(const chunk_result *results, int count,
                                unsigned chunk_result::*field, unsigned *sums)
{
    unsigned sum = 0;
    for (int i = threadIdx.x; i < count; i += JOIN_THREADS)
        sum += results[i].*field;
    return sum_of_all(sum, sums);
}

__device__ void join_chunk(const deflate_chunk &at, const chunk_result *results, const uint8_t *raw,
                           uint8_t *out)
{
    __shared__ unsigned sums[JOIN_THREADS / 32];
    unsigned start = ZLIB_HEAD + sum_results(results, at.number, &chunk_result::size, sums);
    unsigned size = results[at.number].size, bytes = at.bytes;
    uint8_t *stream = out + at.slot;
    const uint8_t *from = raw + at.slot + (size_t)at.number * CHUNK;
    if (at.number == 0)
        send_number(stream, 0x0178, ZLIB_HEAD);
    if (size > bytes)
        send_number(stream + start, at.last | bytes << 8 | (uint64_t)~bytes << 24, STORED_HEAD);
    send(stream + start + (size > bytes ? STORED_HEAD : 0), from, min(size, bytes));
    if (!at.last)
        return;

    unsigned a = 1 + sum_results(results, at.number + 1, &chunk_result::adler_a, sums);
    unsigned b = at.block_bytes + sum_results(results, at.number + 1, &chunk_result::adler_b, sums);
    unsigned adler = b % ADLER_MODULUS << 16 | a % ADLER_MODULUS;
    send_number(stream + start + size, __byte_perm(adler, 0, 0x0123), ZLIB_TAIL);
    if (threadIdx.x == 0)
        reinterpret_cast<uint32_t *>(out + sizeof(ge_pack_head))[at.block] =
            start + size + ZLIB_TAIL;
}

__global__ void __launch_bounds__(JOIN_THREADS)
    join_chunks(const __grid_constant__ chunking all, const uint8_t *raw,
                const chunk_result *results, uint8_t *out)
{
    if (blockIdx.x == 0 && threadIdx.x == 0)
        *reinterpret_cast<ge_pack_head *>(out) = {
            reinterpret_cast<const ge_pack_head *>(raw)->counts, true};
    for (int index = blockIdx.x; index < all.chunks; index += gridDim.x) {
        deflate_chunk at = chunk_at(all, index);
        join_chunk(at, results + index - at.number, raw, out);
    }
}

} // namespace

size_t ge_deflate_scratch(const ge_block_format &format, const ge_pack_layout &layout)
{
    return sizeof(chunk_result) * chunking_of(format, layout).chunks;
}

int ge_deflate(ge_lane *lane, const ge_block_format &format, const ge_pack_layout &layout,
               void *raw, void *scratch, void *out, ge_error *err)
{
    chunking all = chunking_of(format, layout);
    auto *results = static_cast<chunk_result *>(scratch);
    auto *bytes = static_cast<uint8_t *>(raw);
    int status = ge_launch(lane, err, encode_chunks, all.chunks, THREADS, 0, all, bytes, results);
    if (status)
        return status;
    return ge_launch(lane, err, join_chunks, GE_MIN(all.chunks, JOIN_BLOCKS), JOIN_THREADS, 0, all,
                     bytes, results, static_cast<uint8_t *>(out));
}
