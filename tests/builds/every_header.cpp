// Includes what main.cpp does, so that a definition without `inline` fails to link.
#include <pmc/check.hpp>
#include <pmc/pmc.hpp>
#include <pmc/sampler.hpp>

#include "parts.hpp"

bool report_mentions(const char* text) {
    return pmc::render(pmc::snapshot(), pmc::format::json).find(text) != std::string::npos;
}

bool sampler_starts_or_explains() {
    pmc::sampler sampler{"task-clock"};
    return sampler.start() == sampler.error().empty();
}
