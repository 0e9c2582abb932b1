# shellcheck shell=bash
# What the scripts share: errors, a cache outside the checkout, and Debian packages that are
# unpacked there instead of being installed.
set -euo pipefail
shopt -s inherit_errexit

PATH=$PATH:/usr/sbin:/sbin
PROJECT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
if ((EUID == 0)); then
	CACHE=${LEAKD_CACHE:-/var/cache/leakd-build}
else
	CACHE=${LEAKD_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/leakd-build}
fi
export PROJECT CACHE

die() {
	echo "${0##*/}: $*" >&2
	exit "${FAILURE_STATUS:-1}"
}

need_root() {
	((EUID == 0)) || die "this needs root: run it with sudo"
}

# isolate "$@": starts the calling script again as the first process of its own namespaces, with
# this machine's devices, kernel settings and system folders read-only. Packages' scripts and image
# builders then cannot signal a process here, and whatever they mount or start ends with the script.
isolate() {
	local folder
	need_root
	[[ $$ == 1 && ${ISOLATED:-} ]] ||
		ISOLATED=1 exec unshare --mount --propagation private --pid --mount-proc --kill-child --ipc --uts "$0" "$@"
	for folder in /dev /sys /proc/sys /etc /usr /boot; do
		[[ ! -d $folder ]] || { mount --rbind "$folder" "$folder" && mount -o remount,bind,ro "$folder"; } ||
			die "cannot make $folder read-only"
	done
}

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
	local output
	output=$("$@" 2>&1) || {
		echo "$output" >&2
		die "$1 failed"
	}
}

# cached NAME FUNCTION ARGUMENT...: prints the folder that `FUNCTION FOLDER ARGUMENT...` fills, once
# for each version of the function and its arguments. It is safe to interrupt or to run twice at once.
cached() (
	local name=$1 function=$2 folder
	shift 2
	folder=$CACHE/$name-$({ declare -f "$function" && echo "$@"; } | md5sum | cut -c1-8)
	mkdir -p "$CACHE"
	exec 9>"$folder.lock"
	flock 9
	if [[ ! -d $folder ]]; then
		echo "preparing $name in $CACHE" >&2
		rm -rf --one-file-system "$folder.partial"
		mkdir "$folder.partial"
		"$function" "$folder.partial" "$@" >&2 9>&-
		mv "$folder.partial" "$folder"
	fi
	echo "$folder"
)

# debian_sources SUITE: apt source lines for the mirrors that this machine already uses.
debian_sources() {
	local suite=$1 keys='[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]' main security
	# A fresh image has no package lists yet.
	[[ $(debian_mirror Debian) ]] || apt-get update -qq >&2 || true
	main=$(debian_mirror Debian)
	security=$(debian_mirror Debian-Security)
	[[ $main ]] || die "apt knows no Debian mirror: run apt-get update on Debian 12"
	echo "deb $keys $main $suite main"
	# An older suite's security archive may be gone.
	[[ $suite != bookworm || ! $security ]] || echo "deb $keys $security $suite-security main"
}

debian_mirror() {
	# shellcheck disable=SC2016 # apt expands it
	apt-get indextargets --format '$(REPO_URI)' "Label: $1" 'Identifier: Packages' | sed -n 1p
}

# with_debian SUITE ARCHITECTURE COMMAND...: runs the command with an apt that has its own package
# lists and believes that nothing is installed.
with_debian() (
	local state=$CACHE/apt-$1-$2
	mkdir -p "$state"/{lists,archives}/partial
	exec 8>"$state/lock"
	flock 8
	debian_sources "$1" >"$state/sources.list"
	: >"$state/status"
	cat >"$state/apt.conf" <<-END
		APT { Architecture "$2"; Architectures { "$2"; }; };
		APT { Install-Recommends "false"; Sandbox::User "$(id -un)"; };
		Acquire { Languages "none"; Retries "3"; };
		Dir::Etc { SourceList "$state/sources.list"; SourceParts "-"; };
		Dir::State { Lists "$state/lists"; Status "$state/status"; extended_states "$state/states"; };
		Dir::Cache "$state";
	END
	export APT_CONFIG=$state/apt.conf
	quietly apt-get update --error-on=any
	"${@:3}"
)

# unpack_packages FOLDER PACKAGE...: under with_debian, unpacks these packages alone.
unpack_packages() (
	local folder=$1 package
	shift
	mkdir -p "$folder/.packages"
	cd "$folder/.packages"
	quietly apt-get download "$@"
	for package in *.deb; do
		dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C "$folder"
	done
	rm -r "$folder/.packages"
)

# packages_in GROUP...: the packages of these groups in packaging/packages.txt.
packages_in() {
	local group
	for group; do
		awk -v group="$group:" '$1 == group { found = 1; for (i = 2; i <= NF; i++) print $i }
			END { exit !found }' "$PROJECT/packaging/packages.txt" ||
			die "packaging/packages.txt has no group '$group'"
	done
}

project_version() {
	sed -n 's/^#define LEAKD_VERSION "\(.*\)"$/\1/p' "$PROJECT/src/base/base.h"
}

# machine_of ARCHITECTURE: the kernel's and the compiler's name for one of Debian's architectures.
machine_of() {
	case $1 in
	amd64) echo x86_64 ;;
	arm64) echo aarch64 ;;
	*) die "no architecture '$1': choose amd64 or arm64" ;;
	esac
}

# buildah_in FOLDER ARGUMENT...: buildah, with its storage in that folder and no need for mounts.
buildah_in() {
	quietly buildah --root "$1/store" --runroot "$1/run" --storage-driver vfs "${@:2}"
}
