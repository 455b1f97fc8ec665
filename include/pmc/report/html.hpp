// One self-contained page. Its script draws everything from the JSON report inside it.
#pragma once

#include <pmc/report/html_page.hpp>
#include <pmc/report/html_script.hpp>
#include <pmc/report/html_style.hpp>
#include <pmc/report/json.hpp>

PMC_DETAIL_BEGIN
namespace detail {

/// The page opens on the `lead` event.
PMC_DETAIL_COLD std::string render_html(const profile_data& data, size_t lead) {
    std::string out =
        concat({html_head, "<style>", html_style, "</style>", html_body,
                "<script type=\"application/json\" id=\"report\" data-lead=\"", lead, "\">"});
    // With no < in it, no name can end the script element or start a comment.
    for (const char letter : render_json(data, json_reader::page)) {
        if (letter == '<')
            out.append("\\u003c");
        else
            out.push_back(letter);
    }
    append(out, {"</script>\n<script>", html_model, html_flame, html_tree, html_detail, html_start,
                 "</script>\n</body>\n</html>\n"});
    return out;
}

} // namespace detail
PMC_DETAIL_END
