// PMC_SCOPE, PMC_FUNCTION and pmc::scope, cheap enough to include in every file. Each executable
// or shared object that uses them includes <pmc/pmc.hpp> in at least one file.
#pragma once

#include <pmc/detail/recording/guard.hpp>

/// Counts from here to the end of the block. The name must be a string literal.
#define PMC_SCOPE(name) PMC_DETAIL_SCOPE("" name "", __COUNTER__)

/// PMC_SCOPE, named after the function.
#define PMC_FUNCTION() PMC_DETAIL_SCOPE(__func__, __COUNTER__)
