// Counter groups without scopes: pmc::group, pmc::event_set and pmc::diagnose().
#pragma once

#include <pmc/counters/diagnose.hpp>
#include <pmc/counters/event_set.hpp>
#include <pmc/counters/group.hpp>
