// Parses, resolves and edits the links of a crawl, a few of which are broken.
#include <string>

#include "../workload.h"
#include "ada.h"

static std::string word() {
    char text[16];
    return std::string(text, put_word(text));
}

static std::string path() {
    std::string text;
    for (unsigned parts = 1 + below(5); parts; parts--)
        text += "/" + (below(15) ? word() : below(2) ? ".." : word() + " " + word());
    for (unsigned pairs = below(3) ? 0 : 1 + below(4), at = 0; at < pairs; at++)
        text += (at ? "&" : "?") + word() + "=" + word() + (below(6) ? "" : "%20" + word());
    return below(10) ? text : text + "#" + word();
}

static std::string host() {
    switch (below(40)) {
    case 0: return "10.0." + std::to_string(below(300)) + ".7:8080";
    case 1: return "[2001:db8::" + std::to_string(below(9000)) + "]";
    case 2: return word() + "\xc3\xbc.example";
    case 3: return word() + "@WWW." + word() + ".example";
    default: return "www." + word() + ".example";
    }
}

int main(int argc, char **argv) {
    begin_workload(argc, argv);
    for (size_t page = 0; page < scaled(3000); page++) {
        auto base = ada::parse<ada::url_aggregator>((below(5) ? "https://" : "http://") + host() + path());
        if (!base) continue;
        for (unsigned links = below(6); links; links--) {
            auto link = ada::parse<ada::url_aggregator>(path().substr(below(2)), &*base);
            CHECK(link);
            if (!below(4)) link->set_search("page=" + std::to_string(page));
            if (!below(8)) link->set_hostname(word() + ".example");
            absorb_number(link->get_href().size());
        }
        ada::url_search_params parameters(base->get_search());
        parameters.sort();
        absorb_number(parameters.to_string().size());
    }
    return end_workload();
}
