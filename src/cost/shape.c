#include "arguments.h"

double tpa_shape_product(const tpa_shape *shape, int first, int end)
{
    double product = 1;
    for (int i = first; i < end; i++)
        product *= shape->dims[i];
    return product;
}

double tpa_shape_count(const tpa_shape *shape)
{
    return tpa_shape_product(shape, 0, shape->rank);
}

double tpa_shape_rows(const tpa_shape *shape)
{
    return tpa_shape_product(shape, 0, shape->rank - 1);
}

double tpa_shape_from_end(const tpa_shape *shape, int place)
{
    return place <= shape->rank ? shape->dims[shape->rank - place] : 1;
}

bool tpa_shape_broadcast(tpa_shape *shape, const tpa_shape *other)
{
    tpa_shape wide = {shape->rank > other->rank ? shape->rank : other->rank};
    for (int place = 1; place <= wide.rank; place++) {
        double a = tpa_shape_from_end(shape, place), b = tpa_shape_from_end(other, place);
        if (a != b && a != 1 && b != 1)
            return false;
        wide.dims[wide.rank - place] = a == 1 ? b : a;
    }
    *shape = wide;
    return true;
}
