// Counter groups without scopes: pmc::group and pmc::event_set.
#pragma once

#include <pmc/counters/event_set.hpp>
#include <pmc/counters/group.hpp>
