/* Telling PyTorch's dumps from traces. They hold no events, so src/dumps reads them. */
#ifndef TPA_IMPORT_DUMP_KIND_H
#define TPA_IMPORT_DUMP_KIND_H

#include "tpa/read/json.h"

typedef enum { TPA_NO_DUMP, TPA_OTHER_PICKLE, TPA_SNAPSHOT, TPA_FLIGHT_RECORD } tpa_dump_kind;

/* By the start of the inflated file, which a NUL follows. */
tpa_dump_kind tpa_dump_kind_of(tpa_slice head);

#endif
