/* Wallis on OpenCL, in the three steps of tables.h. */
#include "kernels/opencl/prelude.clh"
#include "kernels/wallis/apply.clh"
#include "kernels/wallis/cells.clh"
#include "kernels/wallis/nodes.clh"
