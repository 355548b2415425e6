#include "dtc/Tensor.h"
