#!/bin/sh
# Spark needs Java 17 or later. Install it with the system's package manager if it is missing.
set -eu

has_java() {
    version=$("${JAVA_HOME:+$JAVA_HOME/bin/}java" -version 2>&1 | sed -n 's/.* version "\([0-9]*\).*/\1/p')
    [ "${version:-0}" -ge 17 ]
}

has_java && exit 0
[ "$(id -u)" = 0 ] && sudo="" || sudo=sudo
echo "Installing Java, which Spark needs."
if command -v apt-get >/dev/null; then
    $sudo apt-get update -qq
    $sudo apt-get install -y -qq openjdk-17-jre-headless || $sudo apt-get install -y -qq default-jre-headless
elif command -v dnf >/dev/null; then
    $sudo dnf install -y java-21-openjdk-headless
elif command -v zypper >/dev/null; then
    $sudo zypper install -y java-17-openjdk-headless
elif command -v pacman >/dev/null; then
    $sudo pacman -S --noconfirm jre17-openjdk-headless
elif command -v brew >/dev/null; then
    brew install --cask temurin@17
fi
has_java || { echo "Install Java 17 or later, or point JAVA_HOME at one." >&2; exit 1; }
