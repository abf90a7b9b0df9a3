/* JPEG by libjpeg-turbo, in the abbreviated streams of TIFF's compression 7. */
#include <setjmp.h>
#include <stdio.h>

#include <jpeglib.h>

#include "io/write/codec.h"
#include "io/write/picture.h"

struct jpeg_encoder {
    struct jpeg_compress_struct state;
    struct jpeg_error_mgr errors;
    struct jpeg_destination_mgr destination;
    jmp_buf failed;
};

static _Noreturn void give_up(j_common_ptr state)
{
    longjmp(((struct jpeg_encoder *)state)->failed, 1);
}

static boolean overflow(j_compress_ptr state)
{
    give_up((j_common_ptr)state);
}

static void do_nothing(j_compress_ptr state)
{
    (void)state;
}

static void set_up(struct jpeg_encoder *encoder, const struct ge_writer_spec *spec)
{
    struct jpeg_compress_struct *state = &encoder->state;
    jpeg_create_compress(state);
    state->dest = &encoder->destination;
    state->image_width = state->image_height = (JDIMENSION)spec->blocks.block;
    state->input_components = spec->blocks.bands;
    state->in_color_space = ge_is_ycbcr(spec)         ? JCS_RGB
                            : spec->blocks.bands == 1 ? JCS_GRAYSCALE
                                                      : JCS_UNKNOWN;
    jpeg_set_defaults(state);
    jpeg_set_quality(state, spec->quality, TRUE);
    state->write_JFIF_header = FALSE; /* the TIFF's tags say what the components are */
    state->optimize_coding = spec->level != GE_AUTO;
}

/* A table that counts as sent is left out of the stream. */
static void mark_quantisers_sent(struct jpeg_compress_struct *state, boolean sent)
{
    for (int i = 0; i < state->num_components; i++)
        state->quant_tbl_ptrs[state->comp_info[i].quant_tbl_no]->sent_table = sent;
}

static void write_tables(struct jpeg_compress_struct *state)
{
    jpeg_suppress_tables(state, TRUE);
    mark_quantisers_sent(state, FALSE);
    jpeg_write_tables(state);
}

static void print_nothing(j_common_ptr state)
{
    (void)state;
}

static void write_pixels(struct jpeg_compress_struct *state, const uint8_t *pixels)
{
    size_t row_bytes = (size_t)state->image_width * (size_t)state->input_components;
    mark_quantisers_sent(state, TRUE);
    jpeg_start_compress(state, FALSE);
    while (state->next_scanline < state->image_height) {
        JSAMPROW row = (JSAMPROW)pixels + state->next_scanline * row_bytes;
        jpeg_write_scanlines(state, &row, 1);
    }
    jpeg_finish_compress(state);
}

static bool try_writing(struct jpeg_encoder *encoder, const struct ge_writer_spec *spec,
                        const uint8_t *pixels)
{
    if (setjmp(encoder->failed))
        return false;
    set_up(encoder, spec);
    if (pixels)
        write_pixels(&encoder->state, pixels);
    else
        write_tables(&encoder->state);
    return true;
}

/* Without `pixels`, the stream has only the tables. */
static size_t write_stream(const struct ge_writer_spec *spec, const uint8_t *pixels, uint8_t *to,
                           size_t room)
{
    struct jpeg_encoder encoder = {.destination = {NULL, room, do_nothing, overflow, do_nothing}};
    encoder.destination.next_output_byte = to;
    encoder.state.err = jpeg_std_error(&encoder.errors);
    encoder.errors.error_exit = give_up;
    encoder.errors.output_message = print_nothing;
    bool written = try_writing(&encoder, spec, pixels);
    jpeg_destroy_compress(&encoder.state);
    return written ? room - encoder.destination.free_in_buffer : 0;
}

size_t ge_jpeg_encode(const struct ge_writer_spec *spec, const uint8_t *pixels, uint8_t *to)
{
    return write_stream(spec, pixels, to,
                        ge_encode_bound(GE_JPEG, ge_block_bytes(&spec->blocks, 0)));
}

size_t ge_jpeg_tables(const struct ge_writer_spec *spec, uint8_t to[GE_JPEG_TABLES_BYTES])
{
    return write_stream(spec, NULL, to, GE_JPEG_TABLES_BYTES);
}
