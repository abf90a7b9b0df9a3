/* Fields start on a lattice of every 16th pixel, and are doubled four times by a cubic B-spline.
 * Each lattice adds the octaves of relief that it is just fine enough for, so that a pixel costs
 * less than one evaluation of noise however many octaves there are. */
#include "tools/generate/ground.h"

#include <math.h>

enum { COARSEST = 4, MARGIN = GE_PATCH_MARGIN, PITCH = GE_PATCH_PITCH };

/* These two are free of branches, so that loops over them are vectorised. */
static inline float unit(float value)
{
    return 0.5F * (fabsf(value) - fabsf(value - 1) + 1);
}

static inline int round_down(float value)
{
    return (int)value - (value < (float)(int)value);
}

/* Rises smoothly from 0 at `from` to 1 at `to`. */
static inline float ramp(float value, float from, float to)
{
    float t = unit((value - from) * (1 / (to - from)));
    return t * t * (3 - 2 * t);
}

/* A turned and scaled copy of the pixel grid, on which one row of pixels is a line. Whole cells are
 * counted apart from the rest, which keeps floats precise in the largest scenes. */
struct grid_line {
    uint32_t seed;
    int cell_u, cell_v;
    float u, v, du, dv;
};

static struct grid_line line_at(uint32_t seed, int x, int y, int step, double wavelength)
{
    static const double turns[][2] = {{0.8, 0.6},    {0.28, 0.96},     {0.936, 0.352}, {0.6, -0.8},
                                      {0.96, -0.28}, {0.5376, 0.8432}, {0.352, -0.936}};
    const double *turn = turns[(int)wavelength % GE_COUNT(turns)];
    double cosine = turn[0] / wavelength, sine = turn[1] / wavelength;
    double u = x * cosine + y * sine + 0.37, v = y * cosine - x * sine + 0.71;
    return (struct grid_line){
        .seed = ge_scramble(seed, (int)wavelength, 0),
        .cell_u = (int)u,
        .cell_v = (int)v,
        .u = (float)(u - (int)u),
        .v = (float)(v - (int)v),
        .du = (float)(step * cosine),
        .dv = (float)(-step * sine),
    };
}

struct grid_point {
    int cell_u, cell_v;
    float u, v; /* within the cell */
};

static inline struct grid_point place_on(const struct grid_line *line, int index)
{
    float u = line->u + (float)index * line->du, v = line->v + (float)index * line->dv;
    int i = round_down(u), j = round_down(v);
    return (struct grid_point){line->cell_u + i, line->cell_v + j, u - (float)i, v - (float)j};
}

static inline float corner(uint32_t seed, struct grid_point at, int i, int j)
{
    uint32_t bits = ge_scramble(seed, at.cell_u + i, at.cell_v + j);
    return ge_byte_of(bits, 0) * (at.u - (float)i) + ge_byte_of(bits, 1) * (at.v - (float)j);
}

/* Gradient noise along a line, from about -1 to 1. Fills whole vectors. */
static void noise(struct grid_line line, int count, float *restrict out)
{
    for (int i = 0; i < GE_ROUND_UP(count, GE_LANES); i++) {
        struct grid_point at = place_on(&line, i);
        float across = ramp(at.u, 0, 1), down = ramp(at.v, 0, 1);
        float top = corner(line.seed, at, 0, 0), bottom = corner(line.seed, at, 0, 1);
        top += across * (corner(line.seed, at, 1, 0) - top);
        bottom += across * (corner(line.seed, at, 1, 1) - bottom);
        out[i] = 1.8F * (top + down * (bottom - top));
    }
}

static int points(int level)
{
    return (GE_PATCH >> level) + 2 * MARGIN + 1;
}

static void field_noise(const struct ge_ground *ground, enum ge_field field, int level, int row,
                        double wavelength, float *out)
{
    int step = 1 << level;
    noise(line_at(ground->seed * GE_FIELDS + field, ground->x - MARGIN * step,
                  ground->y + (row - MARGIN) * step, step, wavelength),
          points(level), out);
}

/* Adds octaves from `longest` down to `shortest`, each `decay` times as strong as the last. */
static void add_swell(struct ge_ground *ground, enum ge_field field, int level, double longest,
                      double shortest, float strength, float decay)
{
    for (; longest >= shortest; longest *= 0.47, strength *= decay) {
        for (int row = 0; row < points(level); row++) {
            float wave[PITCH], *values = ground->field[field] + row * PITCH;
            field_noise(ground, field, level, row, longest, wave);
            for (int i = 0; i < points(level); i++)
                values[i] += strength * wave[i];
        }
    }
}

/* Sharp crests, which grow with the height of the land and leave plains gentle. */
static void add_ridges(struct ge_ground *ground, int level, double wavelength)
{
    float strength = 0.0019F * (float)pow(wavelength, 0.92);
    for (int row = 0; row < points(level); row++) {
        float wave[PITCH], *height = ground->field[GE_HEIGHT] + row * PITCH;
        field_noise(ground, GE_HEIGHT, level, row, wavelength, wave);
        for (int i = 0; i < points(level); i++) {
            float rugged = ramp(height[i], 0.08F, 0.5F);
            height[i] += strength *
                         (0.3F * (1 - rugged) * wave[i] + rugged * (0.45F - 1.4F * fabsf(wave[i])));
        }
    }
}

static void refine_row(const float *restrict coarse, int count, float *restrict fine)
{
    for (int i = 0; 2 * i < count; i++) {
        fine[2 * i] = 0.125F * (coarse[i] + coarse[i + 2]) + 0.75F * coarse[i + 1];
        fine[2 * i + 1] = 0.5F * (coarse[i + 1] + coarse[i + 2]);
    }
}

/* From the lattice above `level` to its own, in place. */
static void refine(float *field, int level)
{
    float wide[GE_PATCH / 2 + 2 * MARGIN + 1][PITCH];
    int count = points(level);
    for (int row = 0; row < points(level + 1); row++)
        refine_row(field + row * PITCH, count, wide[row]);
    for (int row = 0; 2 * row < count; row++) {
        float *even = field + 2 * row * PITCH, *odd = even + PITCH;
        for (int i = 0; i < count; i++) {
            even[i] = 0.125F * (wide[row][i] + wide[row + 2][i]) + 0.75F * wide[row + 1][i];
            odd[i] = 0.5F * (wide[row + 1][i] + wide[row + 2][i]);
        }
    }
}

void GE_ISA(ge_ground_make)(struct ge_ground *ground, uint32_t seed, int x, int y)
{
    ground->seed = seed;
    ground->x = x;
    ground->y = y;
    for (int field = 0; field < GE_FIELDS; field++)
        for (int i = 0; i < points(COARSEST) * PITCH; i++)
            ground->field[field][i] = field == GE_HEIGHT ? 0.2F : 0;
    add_swell(ground, GE_HEIGHT, COARSEST, 9000, 2000, 0.16F, 0.7F);
    add_swell(ground, GE_HEIGHT, COARSEST, 1100, 400, 0.5F, 0.45F);
    add_swell(ground, GE_MOISTURE, COARSEST, 900, 80, 0.7F, 0.7F);
    add_swell(ground, GE_SUNSHINE, COARSEST, 800, 70, 1, 0.5F);
    add_swell(ground, GE_MIST, COARSEST, 1700, 300, 1, 0.4F);
    for (int level = COARSEST - 1; level >= 0; level--) {
        for (int field = 0; field < GE_FIELDS; field++)
            refine(ground->field[field], level);
        if (level == 3) {
            add_ridges(ground, level, 263);
        } else if (level == 2) {
            add_ridges(ground, level, 127);
            add_ridges(ground, level, 59);
            add_swell(ground, GE_MOISTURE, level, 37, 15, 0.25F, 0.8F);
        } else if (level == 1) {
            add_ridges(ground, level, 29);
            add_ridges(ground, level, 13);
            add_ridges(ground, level, 6);
        }
    }
}

/* Fields laid like bricks, in strips of varying width. Gives the share of each pixel that is in
 * leaf, and its brightness. */
static void farm_row(struct grid_line line, float *restrict crop, float *restrict tone)
{
    for (int i = 0; i < GE_PATCH; i++) {
        struct grid_point at = place_on(&line, i);
        uint32_t block = ge_scramble(line.seed, at.cell_u, at.cell_v);
        float turned = (float)(int)(block >> 31);
        float along = at.u + turned * (at.v - at.u), across = at.u + at.v - along;
        float strips = (float)(int)(2 + (block & 3)), rows = (float)(int)(1 + (block >> 2 & 1));
        int strip = (int)(along * strips), part = (int)(across * rows);
        uint32_t parcel = ge_scramble(block, strip, part);
        float hedge = ramp(along * strips - (float)strip, 0.045F * strips, 0);
        float track = ramp(across, 0.045F, 0.01F);
        float sown = ramp(ge_byte_of(parcel, 0), -0.9F, 0.6F);
        crop[i] = (sown + hedge * (1 - sown)) * (1 - 0.7F * track);
        tone[i] = (1.15F + 0.3F * ge_byte_of(parcel, 1)) * (1 - 0.35F * hedge) + 0.2F * track;
    }
}

void GE_ISA(ge_ground_row)(const struct ge_ground *ground, int row,
                           float light[restrict GE_MATERIALS][GE_PATCH])
{
    int first = (row + MARGIN) * PITCH + MARGIN, y = ground->y + row;
    const float *heights = ground->field[GE_HEIGHT] + first;
    float crop[GE_PATCH], tone[GE_PATCH];
    farm_row(line_at(ground->seed, ground->x, y, 1, 46), crop, tone);
    for (int i = 0; i < GE_PATCH; i++) {
        float height = heights[i], moisture = ground->field[GE_MOISTURE][first + i];
        float east = heights[i + 1] - heights[i - 1],
              south = heights[i + PITCH] - heights[i - PITCH];
        float grain = ge_byte_of(ge_scramble(~ground->seed, ground->x + i, y), 0);
        float steep = 55 * (fabsf(east) + fabsf(south)), facing = 60 * (east + 0.8F * south);

        float land = ramp(height, -0.002F, 0.002F), shallow = unit(1 + 9 * height);
        float inland = ramp(height, 0.003F, 0.012F);
        float snow = ramp(height - 0.06F * steep + 0.1F * moisture, 0.58F, 0.64F);
        float rock = ramp(height + 0.12F * steep - 0.2F * moisture + 0.02F * grain, 0.42F, 0.68F);
        float forest = ramp(moisture + 1.3F * height + 0.03F * grain, 0.36F, 0.42F);
        float farm = (1 - forest) * ramp(height, 0.22F, 0.19F) * ramp(height, 0.012F, 0.02F);
        float grass = unit(0.65F + 0.6F * moisture + 0.08F * grain);
        float leaves = inland * (grass + forest * (1 - grass) + farm * (crop[i] - grass));
        float bright =
            1 + farm * (tone[i] - 1) + forest * (0.16F * grain - 0.38F) + 0.6F * (1 - inland);

        float sunshine = 1 - 0.68F * ramp(ground->field[GE_SUNSHINE][first + i], 0.18F, 0.42F);
        float sun = land * (0.25F + 1.3F * unit(0.58F + 0.62F * facing)) * sunshine;
        float living = sun * (1 - snow) * (1 - rock) * bright;
        light[GE_WATER][i] = (1 - land) * (0.4F + 0.6F * sunshine);
        light[GE_SHALLOWS][i] = (1 - land) * shallow * shallow * sunshine;
        light[GE_SOIL][i] = living * (1 - leaves);
        light[GE_LEAVES][i] = living * leaves;
        light[GE_ROCK][i] = sun * (1 - snow) * rock * (1 + 0.06F * grain);
        light[GE_SNOW][i] = sun * snow;
        light[GE_HAZE][i] = 0.25F + ramp(ground->field[GE_MIST][first + i], -0.25F, 0.8F);
    }
}
