/* Any bytes as an INI file. */
#include "tests/fuzz/settings.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct ge_error err;
    struct ge_config *config = ge_config_new(NULL);
    if (ge_config_parse(config, data, size, "fuzz.ini", GE_TRUST_ADMIN, &err) == 0) {
        struct ge_config *copy = ge_config_new(config);
        check_round_trip(copy);
        ge_config_free(copy);
    } else {
        REQUIRE(strncmp(err.text, "fuzz.ini:", strlen("fuzz.ini:")) == 0);
    }
    ge_config_free(config);
    return 0;
}
