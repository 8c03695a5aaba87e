"""Telling people about a failed run or a critical finding, through Prefect's notification blocks."""

import os

from prefect.blocks.abstract import NotificationBlock
from prefect.blocks.core import Block
from prefect.blocks.notifications import AppriseNotificationBlock, CustomWebhookNotificationBlock

from audits.spec import Spec
from flows.terminal import progress


def notify(spec: Spec, subject: str, body: str) -> None:
    for target in spec.notify:
        try:
            block = _block(target)
            with block.raise_on_failure():
                block.notify(body, f"riskscope, {spec.name}: {subject}")
        except Exception as error:
            # The audit stands without its notice. The error's text would show the address, which is often a secret.
            progress(f'Could not notify "{target}" ({type(error).__name__}). Check that block or variable.')


def _block(target: str) -> NotificationBlock:
    """A saved block is named as type/name; any other target is an environment variable that holds an address."""
    if "/" in target:
        return Block.load(target)
    address = os.environ[target]
    if address.startswith(("http://", "https://")):
        return CustomWebhookNotificationBlock(
            name="riskscope", url=address, json_data={"text": "{{subject}}\n{{body}}"}
        )
    return AppriseNotificationBlock(url=address)
