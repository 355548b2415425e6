// What most users of dtc's dialects include. The dialects' own files do without this header, so the
// linter sees what it holds.
#include <cmake/Precompiled.h>
#include <dialects/dist/Dist.h>
#include <dialects/exec/Exec.h>
#include <dialects/train/Train.h>
