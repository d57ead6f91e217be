/* The packed text of a rank's graph: a list of signed numbers. Each is written from its lowest bits up, five
 * to a digit of base64, whose sixth bit says that more follow. The lowest bit of all is the sign. */
#ifndef TPA_SCHEDULE_RANK_GRAPH_TEXT_H
#define TPA_SCHEDULE_RANK_GRAPH_TEXT_H

#define TPA_GRAPH_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

enum {
    TPA_GRAPH_VERSION = 1, /* the first number */
    TPA_DIGIT_BITS = 5,
    TPA_MORE_DIGITS = 1 << TPA_DIGIT_BITS,
    TPA_SHARE_UNITS = 1 << 24, /* a share is written in these parts, which a float holds exactly */
};

#endif
