// The HTML report: the page from web/, with the report's data inside it.
#pragma once

#include <pmc/detail/report/html_data.hpp>
#include <pmc/detail/report/html_page.hpp>

PMC_DETAIL_BEGIN

/// The page opens on the `lead` event.
inline void append_html(std::string& out, const profile_data& data, size_t lead) {
    for (const char* text : page_before_data) out += text;
    // With no < in the data, no name can end the script element or start a comment.
    for (const char letter : page_data(data, lead)) {
        if (letter == '<')
            out += "\\u003c";
        else
            out += letter;
    }
    for (const char* text : page_after_data) out += text;
}

PMC_DETAIL_END
