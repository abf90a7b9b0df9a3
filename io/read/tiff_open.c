/* What a TIFF's directories say about its pixels, and how best to decode them. */
#include <stdio.h>
#include <string.h>

#include "config/scan.h"
#include "io/read/exif.h"
#include "io/read/stream.h"
#include "io/read/tiff.h"

/* A larger compressed strip is streamed, since every thread would otherwise hold one. */
#define GIANT_STRIP (32 * GE_MIB)
#define MAX_BLOCKS (1 << 24)
#define MAX_DIRECTORIES 256

static uint16_t short_tag(TIFF *tiff, uint32_t tag, uint16_t otherwise)
{
    TIFFGetField(tiff, tag, &otherwise);
    return otherwise;
}

static uint32_t long_tag(TIFF *tiff, uint32_t tag, uint32_t otherwise)
{
    TIFFGetField(tiff, tag, &otherwise);
    return otherwise;
}

static const char *codec_name(uint16_t compression)
{
    if (compression == COMPRESSION_NONE)
        return "uncompressed";
    if (compression == COMPRESSION_ADOBE_DEFLATE)
        return "Deflate";
    const TIFFCodec *codec = TIFFFindCODEC(compression);
    return codec ? codec->name : "unknown";
}

static int read_coding(TIFF *tiff, struct ge_raster *raster, struct ge_error *err)
{
    struct ge_tiff *state = raster->state;
    const char *path = raster->file->path;
    uint16_t format = short_tag(tiff, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT);
    if (format == SAMPLEFORMAT_COMPLEXINT || format == SAMPLEFORMAT_COMPLEXIEEEFP)
        return ge_fail_complex(raster->file, err);
    raster->coding.bits = short_tag(tiff, TIFFTAG_BITSPERSAMPLE, 1);
    raster->coding.number = format == SAMPLEFORMAT_IEEEFP ? GE_REAL
                            : format == SAMPLEFORMAT_INT  ? GE_SIGNED
                                                          : GE_UNSIGNED;
    if (!ge_coding_valid(raster->coding))
        return ge_fail(err, GE_ERR_SCENE,
                       "%s: %d-bit samples of this kind are not supported; convert them to float32",
                       path, raster->coding.bits);

    uint16_t codec = short_tag(tiff, TIFFTAG_COMPRESSION, COMPRESSION_NONE);
    if (!TIFFIsCODECConfigured(codec))
        return ge_fail(
            err, GE_ERR_SCENE,
            "%s: libtiff here cannot decode compression %d (%s); rewrite it with Deflate", path,
            codec, codec_name(codec));
    state->compression = codec == COMPRESSION_DEFLATE ? COMPRESSION_ADOBE_DEFLATE : codec;
    raster->lossy =
        codec == COMPRESSION_JPEG || codec == COMPRESSION_OJPEG || codec == COMPRESSION_WEBP;
    const TIFFField *field = TIFFFindField(tiff, TIFFTAG_PREDICTOR, TIFF_ANY);
    bool predicts = field && !TIFFFieldPassCount(field); /* else the codec does not know the tag */
    state->predictor = predicts ? short_tag(tiff, TIFFTAG_PREDICTOR, 1) : 1;
    state->swapped = TIFFIsByteSwapped(tiff);
    int bits = raster->coding.bits;
    if (state->predictor != PREDICTOR_NONE &&
        !(state->predictor == PREDICTOR_HORIZONTAL && bits >= 8 && !(bits & (bits - 1))) &&
        !(state->predictor == PREDICTOR_FLOATINGPOINT && raster->coding.number == GE_REAL))
        return ge_fail_damaged(raster->file, "its predictor does not suit its samples", err);
    return 0;
}

static int read_palette(TIFF *tiff, struct ge_raster *raster, struct ge_error *err)
{
    uint16_t *map[3];
    if (!TIFFGetField(tiff, TIFFTAG_COLORMAP, &map[0], &map[1], &map[2]))
        return ge_fail_damaged(raster->file, "its palette is missing", err);
    int status = ge_raster_add_palette(raster, err);
    if (status)
        return status;
    /* The entries should have 16 bits, but some writers give 8. */
    int count = 1 << raster->coding.bits, all = 0;
    for (int i = 0; i < count; i++)
        all |= map[0][i] | map[1][i] | map[2][i];
    for (int color = 0; color < 3; color++)
        for (int i = 0; i < count; i++)
            raster->palette.table[color][i] = (uint8_t)(map[color][i] >> (all > 255 ? 8 : 0));
    return 0;
}

static int convert_color(TIFF *tiff, struct ge_raster *raster, struct ge_error *err)
{
    char why[1024];
    TIFFRGBAImage image;
    if (!TIFFRGBAImageOK(tiff, why) || !TIFFRGBAImageBegin(&image, tiff, 1, why))
        return ge_fail(err, GE_ERR_SCENE,
                       "%s: this kind of YCbCr, Lab or LogLuv colour is not supported (%s); "
                       "convert it to RGB",
                       raster->file->path, why);
    TIFFRGBAImageEnd(&image);
    ((struct ge_tiff *)raster->state)->method = GE_TIFF_COLOR;
    raster->coding = (struct ge_coding){GE_UNSIGNED, 8};
    raster->samples = 4;
    raster->interleaved = true;
    if (!ge_meta_init(&raster->meta, raster->meta.arena, 3))
        return ge_fail_memory(err);
    ge_meta_set_rgb(&raster->meta);
    return 0;
}

static int read_color(TIFF *tiff, struct ge_raster *raster, struct ge_error *err)
{
    struct ge_tiff *state = raster->state;
    state->photometric = short_tag(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    switch (state->photometric) {
    case PHOTOMETRIC_MINISWHITE:
        raster->white_is_zero = true;
        return 0;
    case PHOTOMETRIC_PALETTE:
        return read_palette(tiff, raster, err);
    case PHOTOMETRIC_SEPARATED:
        if (raster->samples >= 4 && short_tag(tiff, TIFFTAG_INKSET, INKSET_CMYK) == INKSET_CMYK)
            return ge_fail_cmyk(raster->file, err);
        return 0;
    case PHOTOMETRIC_YCBCR:
        if (raster->samples < 3)
            return 0;
        if (state->compression != COMPRESSION_JPEG || !raster->interleaved)
            return convert_color(tiff, raster, err);
        ge_meta_set_rgb(&raster->meta); /* libjpeg converts it */
        return 0;
    case PHOTOMETRIC_RGB:
        if (raster->samples >= 3)
            ge_meta_set_rgb(&raster->meta);
        return 0;
    case PHOTOMETRIC_CIELAB:
    case PHOTOMETRIC_ICCLAB:
    case PHOTOMETRIC_ITULAB:
    case PHOTOMETRIC_LOGL:
    case PHOTOMETRIC_LOGLUV:
        return convert_color(tiff, raster, err);
    default:
        return 0;
    }
}

/* Loads the current directory's table of blocks, and checks that the file holds them all. */
static int check_blocks(struct ge_tiff_handle *handle, uint64_t **offsets, uint64_t **sizes,
                        struct ge_error *err)
{
    TIFF *tiff = handle->tiff;
    uint32_t count = TIFFIsTiled(tiff) ? TIFFNumberOfTiles(tiff) : TIFFNumberOfStrips(tiff);
    if (count > MAX_BLOCKS)
        return ge_fail(err, GE_ERR_SCENE,
                       "%s: %u blocks are past the limit of %d; rewrite the scene in larger tiles",
                       handle->file->path, count, MAX_BLOCKS);
    *handle->first_error = '\0';
    if (!TIFFGetField(tiff, TIFFTAG_STRIPOFFSETS, offsets) ||
        !TIFFGetField(tiff, TIFFTAG_STRIPBYTECOUNTS, sizes) || !*offsets || !*sizes ||
        *handle->first_error || handle->io.status)
        return ge_tiff_fail(handle, err);
    return ge_tiff_check_blocks(handle, *offsets, *sizes, count, err);
}

/* Keeps the table, and returns the size of the largest block in *largest. */
static int read_blocks(struct ge_tiff_handle *handle, struct ge_raster *raster, uint64_t *largest,
                       struct ge_error *err)
{
    struct ge_tiff *state = raster->state;
    TIFF *tiff = handle->tiff;
    uint64_t *offsets = NULL, *sizes = NULL;
    int status = check_blocks(handle, &offsets, &sizes, err);
    if (status)
        return status;
    size_t count = state->tiled ? TIFFNumberOfTiles(tiff) : TIFFNumberOfStrips(tiff);
    size_t planes = raster->interleaved ? 1 : (size_t)raster->samples;
    if (count < (size_t)state->across * (size_t)state->down * planes)
        return ge_fail_damaged(raster->file, "it has too few blocks", err);
    state->offsets = ge_arena_copy(raster->meta.arena, offsets, count * sizeof *offsets);
    state->sizes = ge_arena_copy(raster->meta.arena, sizes, count * sizeof *sizes);
    if (!state->offsets || !state->sizes)
        return ge_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        /* libtiff makes up sizes for uncompressed strips, sparse ones included. */
        if (!offsets[i] && state->compression == COMPRESSION_NONE)
            state->sizes[i] = 0;
        *largest = GE_MAX(*largest, state->sizes[i]);
    }
    return 0;
}

static bool has_usual_bit_order(TIFF *tiff)
{
    return short_tag(tiff, TIFFTAG_FILLORDER, FILLORDER_MSB2LSB) == FILLORDER_MSB2LSB;
}

static enum ge_tiff_method choose_method(TIFF *tiff, const struct ge_raster *raster, bool giant)
{
    const struct ge_tiff *state = raster->state;
    uint16_t codec = state->compression;
    bool usual_bits = has_usual_bit_order(tiff);
    if (state->method == GE_TIFF_COLOR)
        return GE_TIFF_COLOR;
    if (usual_bits && codec == COMPRESSION_NONE)
        return GE_TIFF_DIRECT;
    if (giant && usual_bits && ge_stream_decodes(codec, raster->file, state->offsets[0]))
        return GE_TIFF_STREAM;
    if (giant && codec != COMPRESSION_JBIG)
        return GE_TIFF_SCANLINES;
    /* An only strip may be padded to its nominal height, which the direct path has no room for. */
    uint32_t nominal = long_tag(tiff, TIFFTAG_ROWSPERSTRIP, UINT32_MAX);
    bool padded = !state->tiled && nominal > (uint32_t)raster->height && nominal < INT32_MAX;
    if (usual_bits && !padded && (codec == COMPRESSION_ADOBE_DEFLATE || codec == COMPRESSION_ZSTD))
        return GE_TIFF_DIRECT;
    return GE_TIFF_LIBRARY;
}

static int read_layout(struct ge_tiff_handle *handle, struct ge_raster *raster,
                       struct ge_error *err)
{
    struct ge_tiff *state = raster->state;
    TIFF *tiff = handle->tiff;
    uint32_t w = (uint32_t)raster->width, h = (uint32_t)raster->height;
    state->tiled = TIFFIsTiled(tiff);
    w = state->tiled ? long_tag(tiff, TIFFTAG_TILEWIDTH, 0) : w;
    h = state->tiled ? long_tag(tiff, TIFFTAG_TILELENGTH, 0)
                     : GE_MIN(long_tag(tiff, TIFFTAG_ROWSPERSTRIP, h), h);
    if (!w || !h || w > GE_MAX_SIDE || h > GE_MAX_SIDE || long_tag(tiff, TIFFTAG_IMAGEDEPTH, 1) > 1)
        return ge_fail_damaged(raster->file, "its blocks have an impossible size", err);
    raster->unit_w = (int)w;
    state->block_h = (int)h;
    state->across = GE_DIV_UP(raster->width, raster->unit_w);
    state->down = GE_DIV_UP(raster->height, state->block_h);
    state->row_bytes = GE_DIV_UP(w * ge_raster_stride(raster) * (size_t)raster->coding.bits, 8);

    uint64_t largest = 0;
    int status = read_blocks(handle, raster, &largest, err);
    if (status)
        return status;
    size_t row = w * ge_raster_pixel_bytes(raster), block = row * h;
    state->method = choose_method(tiff, raster, !state->tiled && block > GIANT_STRIP);
    raster->sequential = state->method == GE_TIFF_STREAM || state->method == GE_TIFF_SCANLINES;
    bool plain = state->method == GE_TIFF_DIRECT && state->compression == COMPRESSION_NONE;
    raster->unit_h = raster->sequential || plain ? 1 : state->block_h;

    size_t stored = plain || state->method == GE_TIFF_STREAM ? 0 : largest;
    size_t unit = state->compression == COMPRESSION_LERC ? block : row * (size_t)raster->unit_h;
    raster->work_bytes = stored + GE_MIB + (state->method == GE_TIFF_DIRECT ? 0 : unit);
    return ge_check_unit(raster, (double)GE_MAX(stored, unit), err);
}

static void offer_coded(TIFF *tiff, struct ge_raster *raster)
{
    const struct ge_tiff *state = raster->state;
    size_t sample_bytes = ge_unpacked_size(raster->coding);
    enum ge_compress compress = state->compression == COMPRESSION_NONE  ? GE_UNCOMPRESSED
                                : state->compression == COMPRESSION_LZW ? GE_LZW
                                                                        : GE_DEFLATE;
    if ((compress == GE_DEFLATE && state->compression != COMPRESSION_ADOBE_DEFLATE) ||
        raster->sequential || state->method == GE_TIFF_COLOR || !has_usual_bit_order(tiff) ||
        (size_t)raster->coding.bits != 8 * sample_bytes)
        return;
    raster->coded.coding = (struct ge_chunk_coding){
        .compress = compress,
        .predictor = (enum ge_predictor)state->predictor,
        .big_endian = TIFFIsBigEndian(tiff),
        .tiled = state->tiled,
        .sample_bytes = (int)sample_bytes,
        .samples = (int)ge_raster_stride(raster),
        .width = raster->unit_w,
        .height = state->block_h,
    };
    raster->coded.offsets = state->offsets;
    raster->coded.sizes = state->sizes;
}

static void describe(TIFF *tiff, struct ge_raster *raster)
{
    const struct ge_tiff *state = raster->state;
    char predictor[24] = "", blocks[40];
    if (state->predictor != PREDICTOR_NONE)
        snprintf(predictor, sizeof predictor, ", predictor %d", state->predictor);
    if (state->tiled)
        snprintf(blocks, sizeof blocks, "tiles %dx%d", raster->unit_w, state->block_h);
    else
        snprintf(blocks, sizeof blocks, "strips of %d", state->block_h);
    snprintf(raster->format, sizeof raster->format, "%sTIFF, %s%s, %s%s",
             TIFFIsBigTIFF(tiff) ? "Big" : "", codec_name(state->compression), predictor, blocks,
             raster->interleaved || raster->samples == 1 ? "" : ", planar");
}

static int read_directory(struct ge_tiff_handle *handle, struct ge_raster *raster,
                          struct ge_error *err)
{
    TIFF *tiff = handle->tiff;
    int status = ge_raster_set_size(raster, long_tag(tiff, TIFFTAG_IMAGEWIDTH, 0),
                                    long_tag(tiff, TIFFTAG_IMAGELENGTH, 0),
                                    short_tag(tiff, TIFFTAG_SAMPLESPERPIXEL, 1), err);
    if (status)
        return status;
    struct ge_tiff *state = ge_arena_alloc(raster->meta.arena, sizeof *state);
    if (!state)
        return ge_fail_memory(err);
    state->directory = TIFFCurrentDirOffset(tiff);
    raster->state = state;
    raster->read = ge_tiff_read;
    raster->close = ge_tiff_close;
    raster->interleaved =
        short_tag(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG) == PLANARCONFIG_CONTIG;
    if ((status = read_coding(tiff, raster, err)) || (status = read_color(tiff, raster, err)) ||
        (status = read_layout(handle, raster, err)))
        return status;
    offer_coded(tiff, raster);
    describe(tiff, raster);
    return 0;
}

static uint32_t kind_of(TIFF *tiff)
{
    return long_tag(tiff, TIFFTAG_SUBFILETYPE, 0) & ~(uint32_t)FILETYPE_PAGE;
}

static bool find_below(TIFF *tiff)
{
    uint16_t count = 0;
    uint64_t *listed, offsets[MAX_DIRECTORIES];
    if (!TIFFGetField(tiff, TIFFTAG_SUBIFD, &count, &listed))
        return false;
    count = GE_MIN(count, MAX_DIRECTORIES);
    memcpy(offsets, listed, count * sizeof *offsets); /* changing directory frees the list */
    for (int i = 0; i < count; i++)
        if (TIFFSetSubDirectory(tiff, offsets[i]) && !kind_of(tiff))
            return true;
    return false;
}

/* Cameras and scanners put a thumbnail first, and the scene after it or below it. */
static int find_scene(struct ge_tiff_handle *handle, struct ge_error *err)
{
    TIFF *tiff = handle->tiff;
    if (!kind_of(tiff))
        return 0;
    uint64_t first = TIFFCurrentDirOffset(tiff);
    bool readable = true;
    for (int i = 1; i < MAX_DIRECTORIES && readable && !TIFFLastDirectory(tiff); i++)
        if ((readable = TIFFReadDirectory(tiff)) && !kind_of(tiff))
            return 0;
    if (!readable || !TIFFSetSubDirectory(tiff, first))
        return ge_tiff_fail(handle, err);
    *handle->first_error = '\0';
    if (find_below(tiff))
        return 0;
    /* With no other, as in a file of overviews, the first is all there is. */
    if (handle->io.status || *handle->first_error || !TIFFSetSubDirectory(tiff, first))
        return ge_tiff_fail(handle, err);
    return 0;
}

/* Goes on from the first page to the one that input.dataset numbers. */
static int find_page(struct ge_tiff_handle *handle, const char *path, const char *dataset,
                     struct ge_error *err)
{
    TIFF *tiff = handle->tiff;
    int wanted, page = 1;
    if (!ge_span_int(ge_span_of(dataset), &wanted))
        wanted = 0;
    while (page != wanted && !TIFFLastDirectory(tiff)) {
        if (!TIFFReadDirectory(tiff))
            return ge_tiff_fail(handle, err);
        page += !kind_of(tiff);
    }
    if (page == wanted)
        return 0;
    return ge_fail(err, GE_ERR_SETTING, "%s: input.dataset asks for '%.60s', but it has %s%d", path,
                   dataset, page > 1 ? "pages 1 to " : "only page ", page);
}

static bool points_elsewhere(TIFF *tiff)
{
    uint16_t count;
    uint64_t offset, *offsets;
    return TIFFGetField(tiff, TIFFTAG_SUBIFD, &count, &offsets) ||
           TIFFGetField(tiff, TIFFTAG_EXIFIFD, &offset) ||
           TIFFGetField(tiff, TIFFTAG_GPSIFD, &offset);
}

static int read_mask(struct ge_fileset *fileset, struct ge_tiff_handle *handle,
                     struct ge_raster *raster, struct ge_error *err)
{
    struct ge_raster *mask = ge_raster_new(fileset, raster->file);
    int status = mask ? read_directory(handle, mask, err) : ge_fail_memory(err);
    return status ? status : ge_raster_set_mask(raster, mask, 0, mask->meta.bands, err);
}

/* Finds the mask, and makes sure that overviews and further pages have arrived too. */
static int read_other_directories(struct ge_fileset *fileset, struct ge_tiff_handle *handle,
                                  struct ge_raster *raster, struct ge_error *err)
{
    TIFF *tiff = handle->tiff;
    bool more_pages = false;
    for (int i = 1; i < MAX_DIRECTORIES && !TIFFLastDirectory(tiff); i++) {
        bool readable = TIFFReadDirectory(tiff);
        if (handle->io.status)
            return ge_tiff_fail(handle, err);
        if (!readable && handle->read_zeros)
            return ge_fail_truncated(raster->file, err);
        if (!readable && kind_of(tiff) == FILETYPE_MASK && !more_pages && !raster->mask)
            return ge_fail_damaged(raster->file, "the directory of its mask is unreadable", err);
        if (!readable) /* as is that of a camera's JPEG thumbnail */
            break;
        uint32_t kind = kind_of(tiff);
        more_pages |= kind == 0;
        int status;
        if (kind == FILETYPE_MASK && !more_pages && !raster->mask &&
            long_tag(tiff, TIFFTAG_IMAGEWIDTH, 0) == (uint32_t)raster->width &&
            long_tag(tiff, TIFFTAG_IMAGELENGTH, 0) == (uint32_t)raster->height) {
            status = read_mask(fileset, handle, raster, err);
        } else {
            uint64_t *offsets, *sizes;
            status = check_blocks(handle, &offsets, &sizes, err);
            status = status == GE_ERR_SCENE ? 0 : status; /* nothing there is read */
        }
        if (status)
            return status;
    }
    if (more_pages && !raster->dataset)
        ge_warn(fileset->warnings,
                "%s: has several pages, and only the first is read; input.dataset chooses another",
                raster->file->path);
    return 0;
}

static int read_file(struct ge_fileset *fileset, struct ge_tiff_handle *handle,
                     struct ge_raster *raster, struct ge_error *err)
{
    TIFF *tiff = handle->tiff;
    uint64_t first = TIFFCurrentDirOffset(tiff);
    int status = find_scene(handle, err);
    uint64_t first_page = TIFFCurrentDirOffset(tiff);
    if (!status && raster->dataset)
        status = find_page(handle, raster->file->path, raster->dataset, err);
    if (status || (status = read_directory(handle, raster, err)))
        return status;
    raster->later_page = TIFFCurrentDirOffset(tiff) != first_page;
    if (raster->coding.bits == 24 && raster->coding.number != GE_REAL)
        ge_warn(fileset->warnings,
                "%s: programs disagree on the byte order of 24-bit integers; they are read as "
                "GDAL writes them",
                raster->file->path);
    ge_tiff_read_meta(tiff, raster, fileset);
    uint64_t own = TIFFCurrentDirOffset(tiff);
    raster->later_directory = own == first ? 0 : own;
    bool branches = own != first || points_elsewhere(tiff);
    if (branches &&
        !(ge_read_exif(&raster->meta, raster->file, own) &&
          (own == first || raster->later_page || ge_read_exif(&raster->meta, raster->file, first))))
        ge_warn_of_exif(fileset->warnings, raster->file);
    if ((status = read_other_directories(fileset, handle, raster, err)))
        return status;
    if (branches || !TIFFLastDirectory(tiff)) /* so not all that the file holds was met */
        return 0;
    status = ge_tiff_check_closed(raster, handle->reach, err);
    return status || !raster->mask ? status
                                   : ge_tiff_check_closed(raster->mask, handle->reach, err);
}

int ge_tiff_open(struct ge_fileset *fileset, struct ge_raster *raster, struct ge_error *err)
{
    struct ge_tiff_handle *handle;
    int status = ge_tiff_handle_open(&handle, raster->file, err);
    if (status)
        return status;
    raster->driver = "GTiff";
    status = read_file(fileset, handle, raster, err);
    ge_tiff_handle_close(handle);
    return status;
}
