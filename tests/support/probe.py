"""The functions of a job kind whose work each test supplies."""


class Probe:
    def __init__(self):
        self.work = lambda job: None
        self.started, self.refusals, self.revived = [], [], []


current = Probe()


def work(job):
    current.started.append(job.subject)
    current.work(job)


def fail(job, refusal):
    current.refusals.append(refusal)


def revive(job):
    current.revived.append(job.subject)
