/* The shader's entry point. A work-group copies its pixels and their halo into shared memory, unless
 * the kernel has no reach or the halo is too large. Each thread makes a short column. Groups are
 * numbered in one row, across, down and then through the bands, so that any run can be dispatched. */

#if GE_VECTOR == 1
float pixel();
#define GE_PIXEL vec4(pixel())
#elif GE_VECTOR == 2
vec2 pixel();
#define GE_PIXEL pixel().xyyy
#elif GE_VECTOR == 3
vec3 pixel();
#define GE_PIXEL pixel().xyzz
#else
vec4 pixel();
#define GE_PIXEL pixel()
#endif

#define GE_THREADS (GE_USER_COLUMNS * GE_USER_THREAD_ROWS)
#define GE_MAY_BE_SLOW (GE_HAS_LOOPS != 0 || GE_WINDOW > GE_USER_SMALL)

#if GE_TILED
#define GE_TILE_SIZE (GE_TILE_W * GE_TILE_H * GE_IN_BANDS)
shared bool ge_has_invalid;

/* Returns whether every sample is valid. */
bool ge_load_tile(int left, int top)
{
    if (gl_LocalInvocationIndex == 0u)
        ge_has_invalid = false;
    memoryBarrierShared();
    barrier();
    bool clean = true;
    for (int first = 0; first < GE_TILE_SIZE; first += GE_THREADS) {
        uint i = uint(first) + gl_LocalInvocationIndex, row = i / uint(GE_TILE_W);
        if (i < uint(GE_TILE_SIZE)) {
            uint bits = ge_fetch(int(row / uint(GE_TILE_H)), left + int(i % uint(GE_TILE_W)),
                                 top + int(row % uint(GE_TILE_H)));
            clean = clean && ge_is_valid(bits);
            ge_tile[i] = bits;
        }
    }
    if (!clean)
        ge_has_invalid = true;
    memoryBarrierShared();
    barrier();
    return !ge_has_invalid;
}
#endif

/* The rules of validity, around what the user's function gives. */
uvec4 ge_compute()
{
    bool wanted = ge_clean;
    for (int plane = 0; plane < GE_IN_BANDS; plane++)
        wanted = wanted || ge_has(plane, 0, 0);
    ge_read_invalid = ge_met_invalid = ge_discarded = false;
    ge_no_band = bvec4(false);
    ge_turns = ge_budget;
#if GE_MAY_BE_SLOW
    if (!wanted)
        return uvec4(GE_INVALID);
#endif
    uvec4 bits = floatBitsToUint(GE_PIXEL);
    wanted = wanted && !ge_discarded && (ge_met_invalid || !ge_read_invalid);
    uint otherwise = GE_KEEPS_VALID != 0 ? ge_bits(0, 0, 0) : GE_INVALID;
    for (int i = 0; i < GE_VECTOR; i++)
        bits[i] = wanted && !ge_no_band[i] && ge_is_valid(bits[i]) ? bits[i] : otherwise;
    return bits;
}

void ge_store(int plane, int y, uvec4 bits)
{
    ivec2 at = ivec2(ge_x, y) - ge_out_rect.xy;
    for (int i = 0; i < GE_VECTOR; i++)
        if (at.y < ge_out_rect.w)
            ge_out[((plane + i) * ge_out_rect.w + at.y) * ge_out_pitch + at.x] = bits[i];
}

/* The rows share their loads, which must all come before a store. */
void ge_column(int plane, int top, bool clean)
{
    int centre = (int(gl_LocalInvocationID.y) * GE_ROWS + REACH_Y) * GE_TILE_W + REACH_X +
                 int(gl_LocalInvocationID.x);
    uvec4 bits[GE_ROWS];
    ge_clean = clean;
    for (int row = 0; row < GE_ROWS; row++) {
        ge_y = min(top + row, ge_out_rect.y + ge_out_rect.w - 1);
        ge_centre = centre + (clean ? row : ge_y - top) * GE_TILE_W;
        bits[row] = ge_compute();
    }
    for (int row = 0; row < GE_ROWS; row++)
        ge_store(plane, top + row, bits[row]);
}

/* llvmpipe gives all loops of a shader one allowance, and past it ends each after a single turn.
 * This one takes two, which no compiler can know. */
bool ge_loops_still_turn()
{
    int turns = 0;
    for (int rest = ge_two; rest > 0; rest >>= 1)
        turns++;
    return turns == 2;
}

void main()
{
    const ivec2 size = ivec2(GE_USER_COLUMNS, GE_USER_THREAD_ROWS * GE_ROWS);
    uvec2 groups = uvec2(ge_out_rect.zw + size - 1) / uvec2(size);
    uint group = uint(ge_first_group) + gl_WorkGroupID.x, row = group / groups.x;
    ivec2 corner = ge_out_rect.xy + size * ivec2(group - row * groups.x, row % groups.y);
    int plane = int(row / groups.y), top = corner.y + int(gl_LocalInvocationID.y) * GE_ROWS;
    ge_x = corner.x + int(gl_LocalInvocationID.x);
    ge_band = ge_first_band + plane;
    ge_plane = GE_MAPS_BANDS != 0 ? 0 : plane;
#if GE_TILED
    bool clean = ge_load_tile(corner.x - REACH_X, corner.y - REACH_Y);
#endif
    if (ge_x >= ge_out_rect.x + ge_out_rect.z || top >= ge_out_rect.y + ge_out_rect.w)
        return;
#if GE_MAY_BE_SLOW
    if (ge_fault != 0)
        return;
#endif
#if GE_TILED
    if (clean && top + GE_ROWS <= ge_out_rect.y + ge_out_rect.w)
        ge_column(plane, top, true);
    else
#endif
        ge_column(plane, top, false);

    int cause = !ge_loops_still_turn() ? GE_FAULT_CUT_SHORT : ge_ran_out ? GE_FAULT_ENDLESS : 0;
    if (cause != 0 && atomicCompSwap(ge_fault, 0, cause + GE_FAULTS * ge_line) == 0)
        ge_faulty_group = int(group);
}
