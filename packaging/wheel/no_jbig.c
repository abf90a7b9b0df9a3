/* Stands in for JBIG-KIT, which Debian's libtiff links. Its GPL cannot ship with CUDA's runtime,
 * so the wheel refuses a TIFF that is coded in JBIG. */

int jbg_dec_in(void);
const char *jbg_strerror(void);

/* Any status but 0 is an error. */
int jbg_dec_in(void)
{
    return 1;
}

const char *jbg_strerror(void)
{
    return "the Python package cannot read JBIG; convert the file, or use gpuenh as make builds it";
}

/* The rest of what libtiff calls. It ignores the results, or stops before it gets there. */
#define REFUSES(name) int name(void) __attribute__((alias("jbg_dec_in")))
REFUSES(jbg_dec_free);
REFUSES(jbg_dec_getimage);
REFUSES(jbg_dec_getsize);
REFUSES(jbg_dec_init);
REFUSES(jbg_enc_free);
REFUSES(jbg_enc_init);
REFUSES(jbg_enc_out);
REFUSES(jbg_newlen);
