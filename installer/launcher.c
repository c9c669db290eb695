/* The desktop-agent executable on Linux and macOS. It executes the app directory's Python, in any location,
 * and changes nothing in the environment. It is not a script, because macOS grants access to Documents by program. */
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef __APPLE__
#include <mach-o/dyld.h>
#define PYTHON "../Resources/desktop-agent/bin/python3"
#else
#define PYTHON "bin/python3"
#endif

int main(int argc, char **argv) {
    char link[PATH_MAX] = "/proc/self/exe", self[PATH_MAX], candidate[2 * PATH_MAX], python[PATH_MAX];
#ifdef __APPLE__
    uint32_t size = sizeof link;
    _NSGetExecutablePath(link, &size);
#endif
    char **arguments = calloc(argc + 5, sizeof *arguments);
    if (arguments && realpath(link, self) && snprintf(candidate, sizeof candidate, "%s/" PYTHON, dirname(self)) > 0 &&
        realpath(candidate, python)) {
        /* -I ignores the user's own Python settings and libraries; -B leaves a signed directory unmodified. */
        char *start[] = {python, "-IB", "-m", "desktop_agent"};
        memcpy(arguments, start, sizeof start);
        memcpy(arguments + 4, argv + 1, argc * sizeof *arguments);
        execv(python, arguments);
    }
    perror("Desktop Agent cannot start. Install it again, or unpack the whole archive and leave this file in it");
    return 127;
}
