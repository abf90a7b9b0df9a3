//! name: gaussian_blur_glsl
//! help: a Gaussian blur in one pass
//! param: float sigma = 2 (0.3..20) the Gaussian's standard deviation, in pixels
//! reach: 3 * sigma

float pixel()
{
    float sum = 0.0, weights = 0.0;
    each_offset(dx, dy) {
        float weight = exp((dx * dx + dy * dy) * (-0.5 / (sigma * sigma)));
        if (valid(dx, dy)) {
            sum += weight * in(dx, dy);
            weights += weight;
        }
    }
    return sum / weights;
}
