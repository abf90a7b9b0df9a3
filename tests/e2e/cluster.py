"""A Slurm cluster of one node, on loopback, with its own ports, key and state in one folder."""

import contextlib
import getpass
import os
import shutil
import socket
import subprocess

from helpers import wait_until

PATH = f"{os.environ['PATH']}:/usr/sbin"
PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch", "scontrol", "squeue")
MAX_ARRAY_SIZE = 3

SLURM_CONF = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
AuthInfo=socket={root}/munge.socket
StateSaveLocation={root}/state
SlurmdSpoolDir={root}/spool
SlurmctldPidFile={root}/slurmctld.pid
SlurmdPidFile={root}/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
SlurmdParameters=config_overrides
KillWait=1
MaxArraySize={array_size}
GresTypes=gpu
NodeName=node NodeHostname={host} NodeAddr=127.0.0.1 CPUs=4 Gres=gpu:4
PartitionName=work Nodes=node State=UP
"""

# Slurm counts a GPU only if it has a device file.
GRES_CONF = "".join(
    f"Name=gpu File=/dev/{name}\n" for name in ("null", "zero", "random", "urandom")
)


def missing_programs():
    return [name for name in PROGRAMS if not shutil.which(name, path=PATH)]


def free_ports():
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        return a.getsockname()[1], b.getsockname()[1]


class Cluster(contextlib.ExitStack):
    def __init__(self, root):
        super().__init__()
        self.root = root
        # Nothing of a real cluster's may reach these commands.
        self.env = {
            k: v
            for k, v in os.environ.items()
            if not k.startswith(("SLURM", "SBATCH", "SQUEUE", "SCANCEL"))
        }
        self.env |= {"PATH": PATH, "SLURM_CONF": str(root / "slurm.conf")}

    def start(self):
        root = self.root
        facts = {"host": socket.gethostname().split(".")[0], "user": getpass.getuser()}
        conf = SLURM_CONF.format(root=root, ports=free_ports(), array_size=MAX_ARRAY_SIZE, **facts)
        (root / "slurm.conf").write_text(conf)
        (root / "gres.conf").write_text(GRES_CONF)
        (root / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")  # v2 would call on systemd
        (root / "munge.key").touch(0o600)
        (root / "munge.key").write_bytes(os.urandom(128))
        for name in "state", "spool":
            (root / name).mkdir()
        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        self.serve("munged", "--foreground", *(f"--{o}={root}/munge.{e}" for o, e in files.items()))
        wait_until((root / "munge.socket").exists)
        self.serve("slurmctld", "-D")
        self.serve("slurmd", "-D", "-N", "node")
        wait_until(lambda: "State=IDLE " in self.ask("scontrol", "show", "node", check=False))
        self.callback(self.cancel_all)

    def serve(self, *command):
        process = subprocess.Popen(command, env=self.env, cwd=self.root)
        self.callback(process.wait)
        self.callback(process.kill)

    def ask(self, *command, check=True):
        options = {"env": self.env, "text": True, "timeout": 60}
        return subprocess.run(command, stdout=subprocess.PIPE, check=check, **options).stdout

    def job(self, number):
        """The fields of a job or a task, but for those with spaces."""
        words = self.ask("scontrol", "show", "job", number).split()
        return dict(word.split("=", 1) for word in words if "=" in word)

    def queue(self):
        """{job or task: state} for those that have not ended."""
        lines = self.ask("squeue", "--noheader", "--array", "--format=%i %T").splitlines()
        return dict(line.split() for line in lines)

    def drain(self):
        wait_until(lambda: not self.queue())

    def cancel_all(self):
        self.ask("scancel", "--partition=work")
        self.drain()
