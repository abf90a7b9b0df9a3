//! name: gradient_glsl
//! help: the Sobel gradient of one band, in its units a pixel: across, down, and its length
//! reach: 1
//! bands: 1 -> 3
//! output: across, down, length
//! type: float32

// Beside an invalid sample the pixel has no result, since this never asks valid().
vec3 pixel()
{
    vec2 slope = vec2(0.0);
    each_offset(dx, dy)
        slope += vec2(dx, dy) * in(dx, dy) / (dx * dy == 0 ? 4.0 : 8.0);
    return vec3(slope, length(slope));
}
