#pragma once

/// Calls `work` inside the scopes "in_scopes" and "inner".
void in_scopes(void (*work)());
