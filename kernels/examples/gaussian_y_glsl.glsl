//! name: gaussian_y_glsl
//! help: a Gaussian blur along columns; follows gaussian_x_glsl
//! param: float sigma = 2 (0.3..100) the Gaussian's standard deviation, in pixels
//! reach: 0, 3 * sigma

float pixel()
{
    float sum = 0.0, weights = 0.0;
    each_offset(dx, dy) {
        float weight = exp(dy * dy * (-0.5 / (sigma * sigma)));
        if (valid(dx, dy)) {
            sum += weight * in(dx, dy);
            weights += weight;
        }
    }
    return sum / weights;
}
