//! name: box_blur_glsl
//! help: the mean of a square
//! param: int radius = 2 (1..64) half the side of the square, in pixels
//! reach: radius

float pixel()
{
    float sum = 0.0, count = 0.0;
    each_offset(dx, dy) {
        if (valid(dx, dy)) {
            sum += in(dx, dy);
            count += 1.0;
        }
    }
    return sum / count;
}
