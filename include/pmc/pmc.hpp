// Scopes, counter groups and reports. Enough on its own, and safe in any number of files.
#pragma once

#include <pmc/check/keep.hpp>
#include <pmc/group.hpp>
#include <pmc/report/output.hpp>
#include <pmc/report/render.hpp>
#include <pmc/runtime/control.hpp>
#include <pmc/scope.hpp>
