import threading

import pytest
from support.servers import wait_until

from weathercam.monitor.common.concurrency import call_with_timeout


@pytest.mark.parametrize(("reuse_late_result", "expected_call_count"), [(True, 1), (False, 2)])
def test_call_that_completes_after_its_timeout_is_reused_only_on_request(reuse_late_result, expected_call_count):
    threads, release_event = [], threading.Event()

    def count_calls():
        threads.append(threading.current_thread())
        release_event.wait()
        return len(threads)

    options = {"key": count_calls, "reuse_late_result": reuse_late_result}
    with pytest.raises(TimeoutError):
        call_with_timeout(count_calls, timeout_s=0, **options)
    release_event.set()
    wait_until(lambda: threads)[0].join()
    assert call_with_timeout(count_calls, timeout_s=60, **options).result() == expected_call_count
    assert call_with_timeout(count_calls, timeout_s=60, **options).result() == expected_call_count + 1
