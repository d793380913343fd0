#pragma once

#include "store/disk/lease.hpp"
#include "store/snapshots/catalog.hpp"

namespace headrace::store {

// Throws Errc::already_exists.
void require_unused(Disk& disk, const Name& name);

// Makes the record visible and durable; all that it names must be durable already. Of several saves of one name without
// `replace`, exactly one succeeds. Fills in the name, making a label where there is none, and the sequence number.
void publish(Disk& disk, Lease& lease, const Name& name, bool replace, Record& record);

// Forgets this version and those that it replaced, but not one that has replaced it since.
void forget_version(Disk& disk, const Version& version);

// Makes every replacing and forgetting that can be seen durable, and clears away what those that were cut short left.
void tidy_snapshots(Disk& disk);

}  // namespace headrace::store
