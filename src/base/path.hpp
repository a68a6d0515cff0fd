#pragma once

#include "rookery/path.hpp"  // Recipes and users need the same rules.
