//! name: gaussian_x_glsl
//! help: a Gaussian blur along rows; follow it with gaussian_y_glsl
//! param: float sigma = 2 (0.3..100) the Gaussian's standard deviation, in pixels
//! reach: 3 * sigma, 0

float pixel()
{
    float sum = 0.0, weights = 0.0;
    each_offset(dx, dy) {
        float weight = exp(dx * dx * (-0.5 / (sigma * sigma)));
        if (valid(dx, dy)) {
            sum += weight * in(dx, dy);
            weights += weight;
        }
    }
    return sum / weights;
}
