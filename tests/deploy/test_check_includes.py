import pytest
from deployment import ROOT, run


@pytest.mark.parametrize(
    ("path", "include", "status"),
    [
        ("core/search/a.cc", '"core/estimate/estimate.h"', 0),
        ("core/search/a.cc", '"core/frameworks/script.h"', 1),
        ("core/model/a.cc", '"../cluster/cluster.h"', 1),
        ("core/job/a.cc", "<grpcpp/grpcpp.h>", 1),
        ("core/job/a.cc", '"meshplan/v1/job.pb.h"', 1),
        ("core/unlisted/a.cc", '"core/base/text.h"', 1),
        ("client/cli/a.cc", '"server/embedded.h"', 1),
        ("client/cli/main.cc", '"server/embedded.h"', 0),
    ],
)
def test_layering(tmp_path, path, include, status):
    (tmp_path / path).parent.mkdir(parents=True)
    (tmp_path / path).write_text(f"#include <vector>\n#include {include}\n")
    result = run(ROOT / ".ci/check_includes.py", path, status=status, cwd=tmp_path)
    assert result.stderr.startswith(f"{path}:2: ") == bool(status)
