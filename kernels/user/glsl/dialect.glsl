/* What a GLSL kernel may use. Before this come the numbers that source.c defines; after it,
 * entry.glsl, the parameters and the user's file. GLSL promises nothing of NaN, so samples travel
 * as bits, and only a valid one ever becomes a float. */

layout(local_size_x = GE_USER_COLUMNS, local_size_y = GE_USER_THREAD_ROWS) in;

layout(std430, binding = 0) restrict readonly buffer ge_input { uint ge_in[]; };
layout(std430, binding = 1) restrict writeonly buffer ge_output { uint ge_out[]; };
/* The step's constants, its survey if it has one, and its totals. */
layout(std430, binding = 2) restrict readonly buffer ge_tables { uint ge_facts[]; };
layout(std430, binding = 4) restrict coherent buffer ge_status { int ge_fault, ge_faulty_group; };

/* As struct glsl_slice. A rectangle is x, y, width and height. */
layout(std140, binding = 3) uniform ge_slice {
    ivec4 ge_in_rect, ge_out_rect;
    int ge_in_pitch, ge_out_pitch;
    int ge_width, ge_height;
    int ge_first_band, ge_bands;
    int ge_first_group, ge_budget, ge_two;
};

#define GE_INVALID 0x7fc00000u
#define GE_WINDOW ((2 * REACH_X + 1) * (2 * REACH_Y + 1) * GE_IN_BANDS)
#define GE_TILE_W (GE_USER_COLUMNS + 2 * REACH_X)
#define GE_TILE_H (GE_USER_THREAD_ROWS * GE_ROWS + 2 * REACH_Y)

#if GE_TILED
shared uint ge_tile[GE_TILE_W * GE_TILE_H * GE_IN_BANDS];
#endif

/* The pixel that this thread is at. */
int ge_x, ge_y, ge_band;
int ge_plane;         /* the first of `ge_in` that it may read */
int ge_centre;        /* its place in the tile */
bool ge_clean;        /* no sample within reach is invalid */
bool ge_read_invalid; /* pixel() has read an invalid value */
bool ge_met_invalid;  /* it has been told of one, and so is written for them */
bool ge_discarded;    /* it has no result, and its loops end */
bvec4 ge_no_band;     /* components that have no result */
int ge_turns;         /* that its loops may still take */

int ge_line = GE_PIXEL_LINE; /* of the loop that turned last */
bool ge_ran_out = false;

bool ge_is_valid(uint bits)
{
    return (bits & 0x7f800000u) != 0x7f800000u;
}

uint ge_fetch(int plane, int x, int y)
{
    ivec2 at = ivec2(x, y) - ge_in_rect.xy;
    if (any(greaterThanEqual(uvec2(at), uvec2(ge_in_rect.zw))))
        return GE_INVALID;
    return ge_in[((ge_plane + plane) * ge_in_rect.w + at.y) * ge_in_pitch + at.x];
}

bool ge_within(int plane, int dx, int dy)
{
    return uint(plane) < uint(GE_IN_BANDS) && uint(dx + REACH_X) <= uint(2 * REACH_X) &&
           uint(dy + REACH_Y) <= uint(2 * REACH_Y);
}

/* Without a branch, so that loads can be issued together. */
uint ge_bits(int plane, int dx, int dy)
{
    bool within = ge_within(plane, dx, dy);
#if GE_TILED
    uint bits = ge_tile[ge_centre + (within ? (plane * GE_TILE_H + dy) * GE_TILE_W + dx : 0)];
#else
    ivec2 at = ivec2(ge_x + dx, ge_y + dy) - ge_in_rect.xy;
    within = within && (GE_WINDOW == GE_IN_BANDS || all(lessThan(uvec2(at), uvec2(ge_in_rect.zw))));
    uint bits = ge_in[within ? ((ge_plane + plane) * ge_in_rect.w + at.y) * ge_in_pitch + at.x : 0];
#endif
    return within ? bits : GE_INVALID;
}

bool ge_has(int plane, int dx, int dy)
{
    return ge_clean ? ge_within(plane, dx, dy) : ge_is_valid(ge_bits(plane, dx, dy));
}

float ge_value(bool has, uint bits)
{
    ge_read_invalid = ge_read_invalid || !has;
    return uintBitsToFloat(has ? bits : 0u);
}

float ge_read(int plane, int dx, int dy)
{
    return ge_value(ge_has(plane, dx, dy), ge_bits(plane, dx, dy));
}

bool ge_valid(int plane, int dx, int dy)
{
    bool has = ge_has(plane, dx, dy);
    ge_met_invalid = ge_met_invalid || !has;
    return has;
}

uint ge_fact_bits(int band, int first, int each)
{
    return uint(band) < uint(ge_bands) ? ge_facts[first + band * each] : 0x7ff80000u;
}

float ge_fact(int band, int first, int each)
{
    uint bits = ge_fact_bits(band, first, each);
    return ge_value(ge_is_valid(bits), bits);
}

#define GE_SURVEY_AT (GE_USER_VALUES + 2 * ge_bands)
#define GE_TOTALS_AT (GE_SURVEY_AT + GE_SURVEYS * GE_SURVEY_FLOATS * ge_bands)

float ge_total_float(int band, int which)
{
    return ge_fact(band, GE_TOTALS_AT + which, GE_TOTAL_FLOATS);
}

double ge_total_double(int band, int which)
{
    uvec2 bits = uvec2(ge_fact_bits(band, GE_TOTALS_AT + which, GE_TOTAL_FLOATS),
                       ge_fact_bits(band, GE_TOTALS_AT + which + 1, GE_TOTAL_FLOATS));
    bool has = (bits.y & 0x7ff00000u) != 0x7ff00000u;
    ge_read_invalid = ge_read_invalid || !has;
    return packDouble2x32(has ? bits : uvec2(0u));
}

/* Returns whether the loop may go on. See source.c. */
bool ge_turn(int turns, int line)
{
    bool over = ge_ran_out || ge_discarded;
    ge_line = over ? ge_line : line;
    ge_turns -= over ? 0 : turns;
    ge_ran_out = ge_ran_out || ge_turns < 0;
    return !ge_ran_out && !ge_discarded;
}

/* A compiler sees that a short loop with its own counter needs no check. */
#define GE_COUNTER ge_own_turns = 0
#define GE_TURN ge_turn(1, __LINE__)
#define GE_COUNTED_TURN (uint(++ge_own_turns) < 64u || GE_TURN)

#if GE_WINDOW > GE_USER_SMALL
#define GE_NEXT_ROW && ge_turn(2 * REACH_X + 1, __LINE__)
#else
#define GE_NEXT_ROW
#endif

#define each_offset(dx, dy) for (int dy = -REACH_Y; dy <= REACH_Y GE_NEXT_ROW; dy++) for (int dx = -REACH_X; dx <= REACH_X; dx++)

#define X (+ge_x)
#define Y (+ge_y)
#define WIDTH (+ge_width)
#define HEIGHT (+ge_height)

#if GE_MAPS_BANDS
#define BANDS GE_IN_BANDS
float in_band(int band, int dx, int dy) { return ge_read(band, dx, dy); }
bool valid_band(int band, int dx, int dy) { return ge_valid(band, dx, dy); }
#else
#define BANDS (+ge_bands)
#endif

#if GE_MAPS_BANDS && GE_IN_BANDS <= 4
#if GE_IN_BANDS == 1
#define GE_BANDS float
#define GE_EACH_BAND(of, dx, dy) of(0, dx, dy)
#elif GE_IN_BANDS == 2
#define GE_BANDS vec2
#define GE_EACH_BAND(of, dx, dy) of(0, dx, dy), of(1, dx, dy)
#elif GE_IN_BANDS == 3
#define GE_BANDS vec3
#define GE_EACH_BAND(of, dx, dy) of(0, dx, dy), of(1, dx, dy), of(2, dx, dy)
#else
#define GE_BANDS vec4
#define GE_EACH_BAND(of, dx, dy) of(0, dx, dy), of(1, dx, dy), of(2, dx, dy), of(3, dx, dy)
#endif

GE_BANDS in_bands(int dx, int dy) { return GE_BANDS(GE_EACH_BAND(ge_read, dx, dy)); }
bool valid_bands(int dx, int dy) { return GE_BANDS(GE_EACH_BAND(ge_valid, dx, dy)) == GE_BANDS(1.0); }
#endif

#if GE_VECTOR == 1
#define BAND (+ge_band)
float ge_u_in(int dx, int dy) { return ge_read(GE_MAPS_BANDS * ge_band, dx, dy); }
bool valid(int dx, int dy) { return ge_valid(GE_MAPS_BANDS * ge_band, dx, dy); }
#else
void discard_band(int band) { ge_no_band = bvec4(ivec4(ge_no_band) | ivec4(equal(ivec4(0, 1, 2, 3), ivec4(band)))); }
#if GE_IN_BANDS <= 4
GE_BANDS ge_u_in(int dx, int dy) { return in_bands(dx, dy); }
bool valid(int dx, int dy) { return valid_bands(dx, dy); }
#endif
#endif

void ge_discard() { ge_discarded = true; }

float range_lo(int band) { return ge_fact(band, GE_USER_VALUES, 2); }
float range_hi(int band) { return ge_fact(band, GE_USER_VALUES + 1, 2); }

#if GE_SURVEYS
float survey_min(int band) { return ge_fact(band, GE_SURVEY_AT + GE_SURVEY_MIN, GE_SURVEY_FLOATS); }
float survey_max(int band) { return ge_fact(band, GE_SURVEY_AT + GE_SURVEY_MAX, GE_SURVEY_FLOATS); }
float survey_mean(int band) { return ge_fact(band, GE_SURVEY_AT + GE_SURVEY_MEAN, GE_SURVEY_FLOATS); }
float survey_stddev(int band) { return ge_fact(band, GE_SURVEY_AT + GE_SURVEY_STDDEV, GE_SURVEY_FLOATS); }
float survey_median(int band) { return ge_fact(band, GE_SURVEY_AT + GE_SURVEY_MEDIAN, GE_SURVEY_FLOATS); }
#endif
