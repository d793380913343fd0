#pragma once

#include "store/disk/lease.hpp"
#include "store/protection/protected_disk.hpp"
#include "store/snapshots/catalog.hpp"

namespace headrace::store {

// Throws Errc::invalid_argument at a name that no snapshot may be saved under.
Name name_for_saving(std::string_view text);

// Refuses a name that is in use or a parent that is missing, before anything is created. Gives the root of the parent:
// by default the newest of the series, if it can be read. Any snapshot would be correct; that one is likely to be
// alike.
Ref admit_save(ProtectedDisk& disk, const Name& name, bool replace, std::string_view parent);

Timestamp now();

// Makes the record visible and durable; all that it names must be durable already. Of several saves of one name without
// `replace`, exactly one succeeds. Fills in the name, making a label where there is none, and the sequence number.
void publish(Disk& disk, Lease& lease, const Name& name, bool replace, Record& record);

// Makes durable a version that is visible, but whose writer may have died before it had done so.
void finish_publishing(Disk& disk, const Version& version);

// Forgets each of these and those that it replaced, but not one that has replaced it since.
void forget_versions(Disk& disk, const std::vector<Version>& versions);

// Makes every replacing and forgetting that can be seen durable, and clears away what those that were cut short left.
void tidy_snapshots(Disk& disk);

}  // namespace headrace::store
