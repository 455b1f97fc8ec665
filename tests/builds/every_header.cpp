// Includes what main.cpp does, so that a definition without `inline` fails to link.
#include <pmc/check.hpp>
#include <pmc/pmc.hpp>
#include <pmc/sampler.hpp>
