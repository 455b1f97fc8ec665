// What each file of the program offers to main.cpp.
#pragma once

/// In scopes_only.cpp. Calls `work` inside the scopes "in_scopes" and "inner".
void in_scopes(void (*work)());

/// In every_door.cpp. Whether the JSON report, as that file sees it, has this text.
bool report_mentions(const char* text);

/// In every_door.cpp. A sampler either starts or says why not.
bool sampler_starts_or_explains();
