// One self-contained page. Its script draws everything from the JSON report inside it.
#pragma once

#include <pmc/detail/report/html_page.hpp>
#include <pmc/detail/report/html_script.hpp>
#include <pmc/detail/report/html_style.hpp>
#include <pmc/detail/report/json.hpp>

PMC_DETAIL_BEGIN

/// The page opens on the `lead` event.
inline void append_html(std::string& out, const profile_data& data, size_t lead) {
    fill_in(out, R"($<style>$</style>$<script type="application/json" id="report" data-lead="$">)",
            {html_head, html_style, html_body, lead});
    std::string json;
    append_json(json, data, json_reader::page);
    // With no < in it, no name can end the script element or start a comment.
    for (std::string_view rest = json; !rest.empty();) {
        const std::string_view plain = take_until(rest, '<');
        append(out, {plain, rest.empty() ? "" : "\\u003c"});
    }
    fill_in(out, "</script>\n<script>$$$$$</script>\n</body>\n</html>\n",
            {html_model, html_flame, html_tree, html_detail, html_start});
}

PMC_DETAIL_END
