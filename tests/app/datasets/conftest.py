import pytest

from tests.support.service import Service, problem_of


class Files(Service):
    def read(self, data, **options):
        """Upload a file, or text in which " / " ends a line. Gives the dataset and its columns' cells."""
        dataset = self.upload(lines(data), **options)
        rows = self.get(f"/v1/datasets/{dataset['id']}/rows", limit=1000)["items"]
        return dataset, {
            column["name"]: [row[column["name"]] for row in rows] for column in dataset["columns"]
        }

    def refuse(self, data, status=422, **options):
        return problem_of(self.send(lines(data), **options), status)


def lines(data):
    return data.replace(" / ", "\n") + "\n" if isinstance(data, str) else data


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """How a file is read does not depend on the database, so these tests need only one."""
    service = Files(tmp_path_factory.mktemp("files"), "--no-jobs")
    yield service.start()
    service.kill()
