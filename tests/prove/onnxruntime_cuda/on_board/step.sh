# BASH_ENV of the build's service: record the name and the processor time of each step.
unset BASH_ENV
trap 'log=$(readlink /proc/$$/fd/1); { head -n 1 "$log"; times; } >> /opt/profile/steps.log' EXIT
