// Joins, cuts, widens and crops the outlines of a map.
#include "../workload.h"
#include "clipper2/clipper.h"

using namespace Clipper2Lib;

static Paths64 outlines(size_t count) {
    Paths64 paths;
    while (paths.size() < count) {
        Path64 path = Ellipse(Point64(below(20000), below(20000)), 200 + below(1500), 200 + below(1500), 4 + below(40));
        for (Point64 &point : path) point.x += below(150);
        paths.push_back(below(4) ? path : GetBounds(path).AsPath());
    }
    return paths;
}

int main(int argc, char **argv) {
    begin_workload(argc, argv);
    for (size_t round = 0; round < scaled(8); round++) {
        Paths64 land = Union(outlines(120), FillRule::NonZero), water = outlines(40);
        absorb_number(Intersect(land, water, FillRule::EvenOdd).size());
        Paths64 dry = Difference(land, water, FillRule::NonZero);
        Paths64 coast = InflatePaths(dry, 80, round % 2 ? JoinType::Round : JoinType::Miter, EndType::Polygon);
        for (int64_t left = 0; left < 20000; left += 2500)
            absorb_number(RectClip(Rect64(left, 5000, left + 2500, 12000), coast).size());
        PolyTree64 tree;
        BooleanOp(ClipType::Xor, FillRule::NonZero, coast, water, tree);
        absorb_number(tree.Count());
    }
    return end_workload();
}
