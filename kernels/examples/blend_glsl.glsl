//! name: blend_glsl
//! help: mixes two images, stacked with input.files = FIRST, SECOND
//! param: float alpha = 0.5 (0..1) the share of the second image
//! bands: 2n -> n

// Where only one of them has data, that one shows.
float pixel()
{
    int other = BAND + BANDS / 2;
    bool has_first = valid(0, 0), has_second = valid_band(other, 0, 0);
    if (!has_first && !has_second)
        discard;
    return mix(in(0, 0), in_band(other, 0, 0), has_first && has_second ? alpha : float(has_second));
}
