#!/bin/sh
# Builds the release into dist/: an archive for each target, a .deb for each Linux one, and their checksums.
# Usage: scripts/dist.sh VERSION OS/ARCH...    (make dist calls it, after building bin/)
set -eu
cd "$(dirname "$0")/.."
version=$1
shift

need() {
	command -v "$1" >/dev/null || { echo "$0: install $1, or leave $2 out of TARGETS" >&2 && exit 1; }
}

# deb FOLDER ARCH packs what the archive's FOLDER holds.
deb() {
	root=$stage/deb-$2
	mkdir -p "$root/DEBIAN" "$root/usr/bin" "$root/usr/share/doc/harness"
	cp "$1/harness" "$1/harnessd" "$1/harness-fleet" "$root/usr/bin"
	cp -R "$1/README.md" "$1/SECURITY.md" "$1/CONTRIBUTING.md" "$1/THIRD-PARTY-LICENSES" "$1/docs" "$root/usr/share/doc/harness"
	cp LICENSE "$root/usr/share/doc/harness/copyright"
	install -D -m 644 "$1/completions/harness.bash" "$root/usr/share/bash-completion/completions/harness"
	install -D -m 644 "$1/completions/harness.zsh" "$root/usr/share/zsh/vendor-completions/_harness"
	install -D -m 644 "$1/completions/harness.fish" "$root/usr/share/fish/vendor_completions.d/harness.fish"
	cat >"$root/DEBIAN/control" <<-CONTROL
		Package: harness
		Version: $version
		Architecture: $2
		Maintainer: The Harness authors
		Installed-Size: $(du -sk "$root/usr" | cut -f1)
		Section: devel
		Priority: optional
		Recommends: git
		Description: drive coding agents from a program or a terminal
		 harnessd runs any coding agent over JSON-RPC with one stream of events, and
		 works through a task list unattended. harness is the same for a terminal.
	CONTROL
	dpkg-deb --root-owner-group -Zgzip --build "$root" "dist/harness_${version}_$2.deb" >/dev/null
}

# notices prints the licences of all that is compiled into the programs, for the target in GOOS and GOARCH.
notices() {
	{
		echo "Go $(go env GOROOT)"
		go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/... | sort -u
	} | while read -r module dir; do
		[ -n "$module" ] || continue
		printf '\n==== %s\n\n' "$module"
		find "$dir/" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) | sort |
			while read -r file; do cat "$file"; done
	done
}

umask 022
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
rm -f dist/harness_*
mkdir -p dist "$stage/completions"
for shell in bash zsh fish powershell; do
	bin/harness completion $shell >"$stage/completions/harness.$shell"
done
mv "$stage/completions/harness.powershell" "$stage/completions/harness.ps1"

for target; do
	os=${target%/*} arch=${target#*/}
	name=harness_${version}_${os}_$arch
	echo "building $name"
	mkdir "$stage/$name"
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath -o "$stage/$name/" \
		-ldflags "-s -w -X github.com/harnessd/harness/internal/version.Number=$version" ./cmd/...
	(export CGO_ENABLED=0 GOOS="$os" GOARCH="$arch" && notices) >"$stage/$name/THIRD-PARTY-LICENSES"
	cp -R LICENSE README.md SECURITY.md CONTRIBUTING.md docs "$stage/completions" "$stage/$name"
	if [ "$os" = windows ]; then
		need zip "$target"
		(cd "$stage" && zip -qr - "$name") >"dist/$name.zip"
	else
		tar -C "$stage" -czf "dist/$name.tar.gz" "$name"
	fi
	if [ "$os" = linux ]; then
		need dpkg-deb "$target"
		deb "$stage/$name" "$arch"
	fi
done

cd dist
if command -v sha256sum >/dev/null; then sha256sum harness_*; else shasum -a 256 harness_*; fi >SHA256SUMS
