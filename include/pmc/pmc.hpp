// Scopes, counter groups and reports. Enough on its own, and safe in any number of files.
#pragma once

#include <pmc/keep.hpp>
#include <pmc/group.hpp>
#include <pmc/detail/report/output.hpp>
#include <pmc/detail/report/render.hpp>
#include <pmc/detail/runtime/control.hpp>
#include <pmc/scope.hpp>
