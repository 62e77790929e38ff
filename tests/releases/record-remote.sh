#!/bin/sh
# Records two machines and their remote as a release left them: record-remote.sh BINARY ARCHIVE
# Two has received "Early". One has pushed "Late", which two has not fetched.
set -eu
binary=$(realpath "$1")
archive=$(realpath "$2")
root=/var/tmp/oacp-release
rm -rf "$root"
mkdir -p "$root/user"
cd "$root"
export HOME="$root/user" OACP_PROJECT=demo

on() {
    home=$root/$1
    shift
    OACP_HOME=$home "$binary" "$@"
}

fingerprint() {
    on "$1" remote status | sed -n 's/^Fingerprint: //p'
}

git init -q --bare --template= mail.git
on one init demo --agents al
on two init demo --agents bo
on one remote join "$root/mail.git" --machine one
on two remote join "$root/mail.git" --machine two
on one remote trust two --fingerprint "$(fingerprint two)"
on two remote trust one --fingerprint "$(fingerprint one)"
on one send --from al --to bo --type notification --subject Early --body 'Before the upgrade.'
on one remote sync
on two remote sync
on one send --from al --to bo --type notification --subject Late --body 'Before the upgrade.'
on one remote sync
tar --exclude '*.sample' -cf "$archive" one two mail.git
rm -rf "$root"
