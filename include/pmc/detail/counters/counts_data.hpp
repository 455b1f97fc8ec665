// What a pmc::counts holds.
#pragma once

#include <pmc/count.hpp>

#include <memory>
#include <vector>

PMC_DETAIL_BEGIN

struct event_list;

struct counts_data {
    std::shared_ptr<const event_list> list;
    std::vector<count> values; // one for each of list->events
};

PMC_DETAIL_END
